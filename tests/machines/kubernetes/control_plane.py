"""Kubernetes' control plane and DNS. They run in the world: emulation would make them crawl."""

import json
import secrets
import subprocess
from pathlib import Path
from typing import Any

from support import BUILD, Host, paths, run, wait_until

# The link that make left leads to the cache, which has another path in the world.
_LINK = BUILD / "tests/kubernetes"
PROGRAMS = paths.CACHE / (_LINK.readlink().name if _LINK.is_symlink() else "kubernetes") / "bin"

ADDRESS = "10.88.0.1"
PODS = "10.244.0.0/24"
SERVICES = "10.96.0.0/16"
API_SERVICE = "10.96.0.1"
DNS_SERVICE = "10.96.0.10"

_DNS_OBJECTS = f"""
apiVersion: v1
kind: Service
metadata: {{name: kube-dns, namespace: kube-system}}
spec:
  clusterIP: {DNS_SERVICE}
  ports: [{{name: udp, port: 53, protocol: UDP}}, {{name: tcp, port: 53}}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  {{name: kube-dns, namespace: kube-system, labels: {{kubernetes.io/service-name: kube-dns}}}}
addressType: IPv4
endpoints: [{{addresses: [{ADDRESS}]}}]
ports: [{{name: udp, port: 53, protocol: UDP}}, {{name: tcp, port: 53}}]
"""


class ControlPlane:
    """It listens on ADDRESS, which the world must have. `folder` gets its files and logs."""

    def __init__(self, host: Host, folder: Path) -> None:
        self._host = host
        self._folder = folder
        self.kubeconfig = folder / "kubeconfig"
        self.environment = {"KUBECONFIG": str(self.kubeconfig), "HOME": str(folder),
                            "PATH": f"{PROGRAMS}:/usr/sbin:/usr/bin"}
        self._start_api_server()
        client = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self._start("kube-scheduler", *client)
        self._start("kube-controller-manager", *client, "--node-monitor-grace-period=10m",
                    f"--root-ca-file={folder}/apiserver.crt",
                    f"--service-account-private-key-file={folder}/accounts.key")
        self._start_dns()

    def kubectl(self, *arguments: str, check: bool = True, **options: Any) -> str:
        done = run(["kubectl", *arguments], env=self.environment, check=check, timeout=900,
                   **options)
        return str(done.stdout)

    def _start(self, program: str, *arguments: str) -> None:
        with (self._folder / f"{program}.log").open("w") as log:
            self._host.spawn([PROGRAMS / program, *arguments], stdout=log, stderr=subprocess.STDOUT)

    def _start_api_server(self) -> None:
        folder, token = self._folder, secrets.token_hex()
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        run(["openssl", "genrsa", "-out", folder / "accounts.key"], check=True)
        run(["openssl", "req", "-x509", "-noenc", "-subj", "/CN=kubernetes",
             "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-addext", f"subjectAltName=IP:{ADDRESS},IP:{API_SERVICE}",
             "-keyout", folder / "apiserver.key", "-out", folder / "apiserver.crt"], check=True)
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://{ADDRESS}:6443", "certificate-authority": "apiserver.crt"}}]}))

        self._start("etcd", f"--data-dir={folder}/etcd")
        # Without --allow-privileged, it refuses every privileged container.
        self._start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
                    f"--bind-address={ADDRESS}", f"--advertise-address={ADDRESS}",
                    f"--tls-cert-file={folder}/apiserver.crt",
                    f"--tls-private-key-file={folder}/apiserver.key",
                    f"--token-auth-file={folder}/tokens", "--authorization-mode=RBAC",
                    f"--service-cluster-ip-range={SERVICES}",
                    "--service-account-issuer=https://kubernetes.default.svc",
                    f"--service-account-key-file={folder}/accounts.key",
                    f"--service-account-signing-key-file={folder}/accounts.key",
                    "--kubelet-preferred-address-types=InternalIP")
        wait_until(lambda: self.kubectl("get", "--raw=/readyz", check=False) == "ok",
                   "the API server", 300)

    def _start_dns(self) -> None:
        """Names outside the cluster go on to the world's resolver."""
        self.kubectl("apply", "--filename=-", input=_DNS_OBJECTS)
        (self._folder / "Corefile").write_text(f"""
            . {{
                bind {ADDRESS}
                kubernetes cluster.local {{
                    kubeconfig {self.kubeconfig} test
                }}
                forward . /etc/resolv.conf
            }}""")
        self._start("coredns", "-conf", f"{self._folder}/Corefile")
