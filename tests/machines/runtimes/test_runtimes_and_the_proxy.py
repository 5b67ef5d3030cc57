"""Runtimes with a trust store of their own trust the proxy, and a browser gets through it."""

from pathlib import Path

import pytest
from support import BUILD, Authority, launch, network, paths, run

API, TUNNELLED, UNTRUSTED = "api.example.com", "other.example.com", "untrusted.example.com"
SECRET = "the-real-secret-0123456789"
EGRESS = f"[egress]\nhosts = *.example.com\n[credentials]\nTOKEN = {API}\n"

# Each prints the body of the URL that it is given, and fails if it cannot.
JAVASCRIPT = """
    const headers = {Authorization: process.env.TOKEN};
    fetch(process.argv[2], {headers}).then(reply => reply.text()).then(console.log);
    """
JAVA = """
    import java.net.http.*;
    class Fetch {
        public static void main(String[] urls) throws Exception {
            var request = HttpRequest.newBuilder(java.net.URI.create(urls[0]))
                .header("Authorization", System.getenv("TOKEN")).build();
            System.out.println(HttpClient.newHttpClient()
                .send(request, HttpResponse.BodyHandlers.ofString()).body());
        }
    }
    """
C_SHARP = """
    var client = new System.Net.Http.HttpClient();
    client.DefaultRequestHeaders.TryAddWithoutValidation(
        "Authorization", System.Environment.GetEnvironmentVariable("TOKEN"));
    System.Console.WriteLine(client.GetStringAsync(args[0]).Result);
    """
PYTHON = """
import glob, os, ssl, sys, urllib.request
sys.path[:0] = glob.glob("/app/venv/lib/python3*/site-packages")
import certifi
assert certifi.where().startswith("/app/venv/")
request = urllib.request.Request(sys.argv[1], headers={"Authorization": os.environ["TOKEN"]})
context = ssl.create_default_context(cafile=certifi.where())
print(urllib.request.urlopen(request, context=context).read().decode())
"""
COMPILE_C_SHARP = """
    cd /tmp; root=${PATH%%/bin:*}/lib/dotnet; PATH=$root:$PATH
    echo '{"runtimeOptions": {"framework":
        {"name": "Microsoft.NETCore.App", "version": "10.0.0"}}}' >a.runtimeconfig.json
    dotnet $root/sdk/*/Roslyn/bincore/csc.dll -nologo -out:a.dll /app/a.cs \\
        $(printf ' -r:%s' $root/packs/Microsoft.NETCore.App.Ref/*/ref/*/System*.dll)
    """
CLIENTS = {
    "Node 22": ("nodejs-22", "a.js", JAVASCRIPT, "", "node /app/a.js"),
    "Node 24": ("nodejs-24", "a.js", JAVASCRIPT, "", "node /app/a.js"),
    "Node 26": ("nodejs-26", "a.js", JAVASCRIPT, "", "node /app/a.js"),
    "Deno": ("deno-2", "a.js", JAVASCRIPT, "", "deno run -A /app/a.js"),
    "Bun": ("bun-1", "a.js", JAVASCRIPT, "", "bun /app/a.js"),
    ".NET": ("dotnet-sdk-10", "a.cs", C_SHARP, COMPILE_C_SHARP, "dotnet a.dll"),
    "certifi": ("numpy-2", "a.py", PYTHON, "", "python /app/a.py"),
    "Java": ("", "Fetch.java", JAVA, "javac -d /tmp /app/Fetch.java", "java -cp /tmp Fetch"),
}


def runtime(host, name):
    """Makes it available, and returns its folder."""
    source = BUILD / "tests/runtimes" / name
    if not source.is_dir():
        pytest.skip("it comes from conda-forge, and micromamba is not on the path")
    folder = host.folder()
    run(["mount", "--bind", "-o", "ro", source, folder], check=True)
    host.callback(run, ["umount", folder])
    return folder


@pytest.mark.parametrize("client", CLIENTS)
def test_a_runtime_trusts_the_proxy_and_the_hosts_authorities_and_no_other(host, servers, client):
    name, file, source, preparation, command = CLIENTS[client]
    prefix = runtime(host, name) if name else Path("/usr/local")

    def answer(exchange):
        exchange.reply(exchange.headers["Authorization"].replace(SECRET, "swapped")[:11])

    servers.https(API, answer)
    servers.https(TUNNELLED, answer, address=network.OTHER_INTERNET)
    servers.https(UNTRUSTED, answer, address=network.INTERNET6,
                  context=Authority().context(UNTRUSTED))
    plugin = host.shell_plugin(
        f"PATH={prefix}/bin:$PATH\n{preparation}\n"
        f"for host in {API} {TUNNELLED} {UNTRUSTED}; do\n"
        f"{command} https://$host/ || echo failed; done",
        f"[read]\nruntime = {prefix}\n{EGRESS}" if name else EGRESS)
    host.write(paths.PLUGINS / plugin / file, source)
    host.secrets(plugin, f"TOKEN={SECRET}")
    if client == "certifi":
        # pip carries the real package.
        [real] = prefix.glob("lib/python3.[0-9][0-9]/site-packages/pip/_vendor/certifi")
        copy = host.folder(paths.PLUGINS / plugin / "venv/lib/python3.12/site-packages") / "certifi"
        core = host.copy(real, copy) / "core.py"
        core.write_text(core.read_text().replace("pip._vendor.", ""))
    done = launch("external", plugin, timeout=200)
    assert done.stdout.split() == ["swapped", "placeholder", "failed"], done.stderr


def test_chromium_loads_a_page_and_its_parts_with_any_host(host, servers):
    script = f"fetch('http://{network.OTHER_INTERNET}/').then(r => r.text()).then(t => p.append(t))"
    servers.http(API, lambda exchange: exchange.reply(
        f"<p id=p>from </p><script>{script}</script>", headers={"Content-Type": "text/html"}))
    servers.http(TUNNELLED, lambda exchange: exchange.reply(
        "elsewhere", headers={"Access-Control-Allow-Origin": "*"}), address=network.OTHER_INTERNET)
    plugin = host.shell_plugin(
        "chromium --headless --no-sandbox --disable-gpu --no-first-run --virtual-time-budget=5000 "
        "--disable-background-networking --disable-component-update --disable-sync "
        f"--user-data-dir=/tmp/profile --dump-dom http://{API}/", "[egress]\nhosts = *")
    done = launch("external", plugin, timeout=200)
    assert "from elsewhere</p>" in done.stdout, done.stderr
