"""Tokens and TLS with the Python client, curl and happybase."""

import re
import subprocess

import facet
import happybase
import pytest
from servers import BUILD


def make_certificate(folder, hosts):
    certificate, key = folder / "server.pem", folder / "server.key"
    line = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    line += ["-subj", "/CN=facet", "-addext"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*line, f"subjectAltName={hosts}", *files], check=True, capture_output=True)
    return {"tls_certificate": certificate, "tls_key": key}


@pytest.fixture(scope="module")
def secured(start_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    tokens = folder / "tokens"

    def token(*arguments):
        line = [BUILD / "facet", "token", *arguments, "--tokens", tokens]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout.strip()

    root = token("create", "root", "--admin", "*")
    token("create", "legacy", "--read", "open")
    tls = make_certificate(folder, "IP:127.0.0.1")
    server = start_server("tls+tcp://127.0.0.1:0", tokens=tokens, thrift_token="legacy", **tls)
    server.token, server.root, server.ca_file = token, root, str(tls["tls_certificate"])
    with facet.Client(server.url, token=root, ca_file=server.ca_file) as client:
        for name in ("open", "closed"):
            client.create_table(name, "f").put("r", {"f:a": name})
    return server


def test_python_carries_a_token_over_tls(secured, monkeypatch):
    monkeypatch.setenv("FACET_CA_FILE", secured.ca_file)
    monkeypatch.setenv("FACET_TOKEN", secured.token("create", "app", "--write", "open"))
    with facet.Client(secured.url) as client:
        value = bytes(range(256)) * 20_000
        client.table("open").put("large", {"f:a": value})
        assert client.table("open").get("large")["f:a"] == value
        assert client.tables() == ["open"]
        with pytest.raises(facet.DeniedError, match="lacks the role read on table 'closed'"):
            client.table("closed").get("r")
        secured.token("revoke", "app")
        with pytest.raises(facet.DeniedError, match="revoked"):
            client.tables()


def test_python_checks_the_authority_and_the_host(secured, tmp_path):
    with pytest.raises(facet.DeniedError, match="self.signed"):
        facet.Client(secured.url, token=secured.root).tables()
    by_name = secured.url.replace("127.0.0.1", "localhost")
    with pytest.raises(facet.DeniedError, match="mismatch"):
        facet.Client(by_name, token=secured.root, ca_file=secured.ca_file).tables()
    with pytest.raises(facet.InvalidError, match="cannot read the CA file"):
        facet.Client(secured.url, ca_file=str(tmp_path / "absent"))


def test_curl_needs_the_authority_and_a_token(secured):
    base = re.search(r"HTTP on (https://[\d.:]+)", secured.log.read_text())[1]

    def curl(*flags):
        line = ["curl", "-s", "--noproxy", "*", *flags, f"{base}/v1/tables/open/rows/r/cells/f:a"]
        return subprocess.run(line, check=False, capture_output=True, text=True)

    trust, login = ["--cacert", secured.ca_file], ["--oauth2-bearer", secured.root]
    assert curl(*trust, *login).stdout == "open"
    assert "needs a token" in curl(*trust).stdout
    assert curl(*login).returncode == 60  # The certificate is not trusted.


def test_thrift_clients_have_the_grants_of_one_token(secured):
    connection = happybase.Connection(*secured.thrift)
    assert connection.tables() == [b"open"]
    assert connection.table("open").row("r") == {b"f:a": b"open"}
    with pytest.raises(Exception, match="lacks the role write"):
        connection.table("open").put("r", {"f:a": "changed"})
    with pytest.raises(Exception, match="lacks the role read"):
        connection.table("closed").row("r")
    secured.token("revoke", "legacy")
    with pytest.raises(Exception, match="revoked"):
        connection.table("open").row("r")
