"""An issuer's keys, and the JSON Web Tokens that it signs."""

import base64
import hmac
import json
import time
from typing import Any

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

ISSUER = "https://login.example.com"
AUDIENCE = "https://plugins.example.com"
SECRET = "0123456789abcdef" * 4
RSA_KEY = rsa.generate_private_key(65537, 2048)
EC_KEY = ec.generate_private_key(ec.SECP256R1())


def encode(value: int | bytes | dict[str, Any]) -> str:
    if isinstance(value, int):
        value = value.to_bytes(max(32 * (value > 65537), (value.bit_length() + 7) // 8), "big")
    elif isinstance(value, dict):
        value = json.dumps(value).encode()
    return base64.urlsafe_b64encode(value).decode().rstrip("=")


def key_set(*names: str) -> str:
    modulus, point = RSA_KEY.public_key().public_numbers(), EC_KEY.public_key().public_numbers()
    keys = {"RS256": {"kty": "RSA", "n": encode(modulus.n), "e": encode(modulus.e)},
            "ES256": {"kty": "EC", "crv": "P-256", "x": encode(point.x), "y": encode(point.y)}}
    return json.dumps({"keys": [{**keys[name], "kid": name} for name in names]})


def token(algorithm: str, secret: str = SECRET, header: Any = (), **changes: Any) -> str:
    claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "alice", "exp": time.time() + 600, **changes}
    text = ".".join([encode({"alg": algorithm, "kid": algorithm, **dict(header)}),
                     encode({name: value for name, value in claims.items() if value is not None})])
    signature = b""
    if algorithm == "HS256":
        signature = hmac.digest(secret.encode(), text.encode(), "sha256")
    elif algorithm == "RS256":
        signature = RSA_KEY.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256())
    elif algorithm == "ES256":
        halves = utils.decode_dss_signature(EC_KEY.sign(text.encode(), ec.ECDSA(hashes.SHA256())))
        signature = b"".join(half.to_bytes(32, "big") for half in halves)
    return f"{text}.{encode(signature)}"
