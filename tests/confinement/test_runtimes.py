"""Real programs under the filter and Landlock, with the default limits."""

import pytest
from confinement.hostile import PRODUCTS
from support import launch

NODE = """
const fs = require('fs/promises'), net = require('net'), os = require('os');
const {execFileSync} = require('child_process'), {Worker} = require('worker_threads');
os.networkInterfaces();
new Worker('require("worker_threads").parentPort.postMessage("hello")', {eval: true})
    .on('message', (word) => {
        const server = net.createServer((peer) => peer.end(execFileSync('echo', [word])));
        server.listen(0, '127.0.0.1', async () => {
            await fs.writeFile('/tmp/a', net.connect(server.address().port, '127.0.0.1'));
            await fs.copyFile('/tmp/a', '/tmp/b');
            process.stdout.write(await fs.readFile('/tmp/b'));
            server.close();
        });
    });
"""

PYTHON = """
import asyncio, multiprocessing, shutil, sqlite3

async def main():
    word = await asyncio.to_thread(str.lower, "HELLO")
    child = await asyncio.create_subprocess_exec("echo", word, stdout=asyncio.subprocess.PIPE)
    return (await child.communicate())[0].decode()

with multiprocessing.Pool(2) as pool, sqlite3.connect("/tmp/a") as database:
    database.execute("create table words as select ?", pool.map(str.strip, [asyncio.run(main())]))
shutil.copy2("/tmp/a", "/tmp/b")
print(*sqlite3.connect("/tmp/b").execute("select * from words").fetchone())
"""

TOOLS = """
set -e
cd /tmp
mkdir a b
echo hello >a/word
ln a/word b/link
mv b/link a/link
cp -a a c
tar -czf c.tar.gz c
tar -xzf c.tar.gz -C b
git init -q b/c
git -C b/c add word
git -C b/c -c user.name=test -c user.email=test@example.org commit -qm word
ps ax >/dev/null
timeout 60 git -C b/c show HEAD:word | sort | awk '{ print }'
"""


def assert_greets(profile, plugin):
    result = launch(profile, plugin)
    assert (result.returncode, result.stdout, result.stderr) == (0, "hello\n", "")


def test_node_runs_with_workers_children_and_sockets(host):
    assert_greets("disconnected", host.shell_plugin(f"exec node - <<'END'\n{NODE}\nEND"))


def test_python_runs_with_asyncio_threads_and_process_pools(host):
    assert_greets("disconnected", host.python_plugin(PYTHON))


def test_shell_tools_and_git_run(host):
    assert_greets("disconnected", host.shell_plugin(TOOLS))


@pytest.mark.parametrize("language", ["go", "rust"])
def test_a_compiled_program_runs_with_threads_children_and_sockets(host, language):
    name = host.shell_plugin("exec /app/program")
    host.copy(PRODUCTS / f"threads-{language}", f"/opt/plugins/{name}/program")
    assert_greets("disconnected", name)


def test_curl_resolves_a_name_and_speaks_tls(host, servers):
    servers.https("hello.example.com", lambda exchange: exchange.reply("hello\n"))
    assert_greets("external", host.shell_plugin("curl -sS https://hello.example.com/"))
