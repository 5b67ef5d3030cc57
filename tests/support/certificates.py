"""A certificate authority for test servers."""

import datetime
import secrets
import ssl
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .process import run

BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")


def _named(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text[:64])])


class Authority:
    """The `authority` fixture is trusted. A new Authority() is one that nobody trusts."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="authority-"))
        self._folder.chmod(0o755)
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _named(f"Test authority {secrets.token_hex(4)}")
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        draft = self._draft(self._name, self._key, days=2)
        draft = draft.add_extension(x509.BasicConstraints(True, None), critical=True)
        self.certificate = self._folder / "authority.crt"  # PEM, readable by all
        self.certificate.write_bytes(self._sign(draft.add_extension(usage, critical=True)))

    def _draft(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey,
               days: int) -> x509.CertificateBuilder:
        now = datetime.datetime.now(datetime.timezone.utc)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=7))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(issuer, False)
        )

    def _sign(self, draft: x509.CertificateBuilder) -> bytes:
        return draft.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    def trust(self) -> None:
        """Adds this authority to the world's bundle and to its hashed folder."""
        text = self.certificate.read_text()
        BUNDLE.write_text(BUNDLE.read_text() + text)
        digest = run(["openssl", "x509", "-noout", "-hash"], input=text, check=True).stdout.strip()
        (BUNDLE.parent / f"{digest}.0").write_text(text)

    def issue(self, *names: str, days: int = 2) -> Path:
        """A PEM file with a server's key and certificate. With days=-1 it has expired."""
        key = ec.generate_private_key(ec.SECP256R1())
        draft = (
            self._draft(_named(names[0]), key, days)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(n) for n in names]), False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        )
        private = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
                                    serialization.NoEncryption())
        path = self._folder / f"{secrets.token_hex(8)}.pem"
        path.write_bytes(private + self._sign(draft))
        return path

    def context(self, *names: str, days: int = 2) -> ssl.SSLContext:
        """A server's TLS context for those names."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(*names, days=days))
        return context
