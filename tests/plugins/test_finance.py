"""The finance example and the recipes of docs/postgresql.md, against a real PostgreSQL."""

import os

import pytest

from plugins.postgres import SOCKET, SOCKETS, Postgres
from support import (Session, follow_guide, launch, launcher, network, official_client, paths,
                     switchboard, wait_until)
from support.two_users import between_two_users

GUIDE = "docs/postgresql.md"
MANIFEST = paths.MANIFESTS / "finance.ini"
BALANCES = [{"account": "checking", "balance": "2045.20"},
            {"account": "savings", "balance": "500.00"}]


@pytest.fixture(scope="module", autouse=True)
def postgres(module_host):
    server = Postgres(module_host)
    follow_guide(GUIDE, "The example's database", cwd=module_host.folder())
    for role in ("mcp-disconnected", "mcp-local"):
        server.sql(f'CREATE ROLE "{role}" LOGIN; GRANT SELECT ON transactions TO "{role}"')
    return server


@pytest.fixture
def finance():
    with opened() as session:
        yield session


def opened(profile="disconnected"):
    return Session(launcher(profile, "finance"), modern=True)


def rows(session, tool="get_balances", **arguments):
    result = session.call(tool, arguments)
    assert "isError" not in result, result
    return result["structuredContent"]["rows"]


def failure(session, tool="get_balances", **arguments):
    result = session.call(tool, arguments)
    assert result.get("isError"), result
    return result["content"][0]["text"]


def edit_manifest(host, old, new):
    text = MANIFEST.read_text()
    assert old in text
    host.write(MANIFEST, text.replace(old, new))


def grant_the_folder(host):
    edit_manifest(host, "/.s.PGSQL.5432", "")


def follow_recipe(host, section, profile):
    """Returns what the recipe's last command printed."""
    host.callback(switchboard, "firewall", "apply")
    for path in (MANIFEST, paths.PROFILES / f"{profile}.ini", paths.SECRETS / "finance.env"):
        host.preserve(path)
    folder = host.folder()
    host.write(folder / "ledger-password", "pa$s 'wörd' #1\n", mode=0o600)
    printed = follow_guide(GUIDE, section, cwd=folder).stdout
    assert between_two_users(host, "finance", profile) == "apart"
    return printed.splitlines()[-1]


@pytest.mark.parametrize("profile, era", [("local", "legacy"), ("disconnected", "modern")])
def test_finance_reads_rows_for_an_official_client(profile, era):
    _, balances, latest = official_client(era, launcher(profile, "finance"), [
        ["listTools"], ["callTool", {"name": "get_balances"}],
        ["callTool", {"name": "list_transactions", "arguments": {"account": "checking"}}]])
    assert balances["structuredContent"] == {"currency": "EUR", "rows": BALANCES}
    assert latest["structuredContent"]["rows"][0] == {
        "date": "2026-01-09", "account": "checking", "description": "Café", "amount": "-4.80"}


def test_finance_is_refused_under_external():
    done = launch("external", "finance")
    assert (done.returncode, done.stdout) == (125, "") and "external" in done.stderr


def test_transactions_are_chosen_by_date_and_number(finance):
    def chosen(**arguments):
        return [row["description"] for row in rows(finance, "list_transactions", **arguments)]

    assert chosen(**{"from": "2026-01-03", "to": "2026-01-09"}) == ["Café", "Rent"]
    assert chosen(limit=1) == ["Deposit"]


def test_a_models_text_is_never_sql(finance):
    assert rows(finance, account="' OR '' = '") == []
    assert "invalid input syntax" in failure(finance, "list_transactions", to="x'; SELECT 1; --")
    assert rows(finance, account="savings") == BALANCES[1:]


def test_a_second_socket_in_the_folder_is_reached_only_with_a_folder_grant(host):
    os.link(SOCKET, host.preserve(SOCKETS / ".s.PGSQL.5433"))
    edit_manifest(host, "[env]", "[env]\nPGPORT = 5433")
    with opened() as session:
        assert "No such file" in failure(session)
    grant_the_folder(host)
    with opened() as session:
        assert rows(session) == BALANCES


def test_only_a_folder_grant_survives_a_restart_of_the_database(host, postgres, finance):
    assert rows(finance) == BALANCES
    grant_the_folder(host)
    with opened() as with_folder, opened() as during_outage:
        assert rows(with_folder) == rows(during_outage) == BALANCES
        postgres.stop()
        assert "No such file" in failure(during_outage)
        postgres.restart()
        assert rows(with_folder) == rows(during_outage) == BALANCES
    assert "Connection refused" in failure(finance)


def test_cancelling_a_call_cancels_its_query(host, postgres, finance):
    def waiting():
        return postgres.sql("SELECT count(*) FROM pg_locks WHERE NOT granted")

    locker = host.spawn(postgres.client(), user="postgres")
    print("BEGIN; LOCK transactions; SELECT 'locked';", file=locker.stdin, flush=True)
    assert locker.stdout.readline() == "locked\n"
    finance.send({"jsonrpc": "2.0", "id": "slow", "method": "tools/call",
                  "params": {"name": "get_balances"}})
    wait_until(lambda: waiting() == "1", "the query to wait")
    finance.send({"jsonrpc": "2.0", "method": "notifications/cancelled",
                  "params": {"requestId": "slow"}})
    wait_until(lambda: waiting() == "0", "the query to end")
    locker.communicate()
    assert rows(finance) == BALANCES and finance.notifications == []


def test_the_peer_recipes_connect_as_the_profiles_own_user(host, postgres):
    for section in ("This host's database, by peer authentication",
                    "Surviving a restart of the database"):
        assert '"balance":"2045.20"' in follow_recipe(host, section, "finance")
    with opened("finance") as session:
        assert rows(session) == BALANCES
        users = "SELECT usename FROM pg_stat_activity WHERE application_name = 'mcp-finance'"
        assert "mcp-finance" in postgres.sql(users).split()


def test_the_container_recipe_reaches_one_port_and_nothing_else(host, postgres, servers):
    postgres.sql("CREATE ROLE ledger LOGIN PASSWORD 'pa$s ''wörd'' #1';"
                 "GRANT SELECT ON transactions TO ledger")
    assert '"balance":"2045.20"' in follow_recipe(host, "A database in a container", "finance-tcp")
    others = [(network.DOCKER, 5433), (network.LAN, 5432), ("127.0.0.1", 5432)]
    for other in others:
        servers.echo(*other)
    probe = host.python_plugin(f"""
        import socket
        print(*(socket.socket().connect_ex(other) == 0 for other in {others}))
        """, profiles="finance-tcp, local")
    assert launch("finance-tcp", probe).stdout == "False False False\n"
    assert launch("local", probe).stdout == "True True True\n"
