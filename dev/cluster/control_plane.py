"""The command lines and credentials of etcd, the API server, the controller manager and the scheduler."""

import base64
import json
import secrets
import ssl
from pathlib import Path

import httpx

from dev import tools
from dev.shell import free_port, run

SERVICE_ADDRESS = "10.96.0.1"


class ControlPlane:
    def __init__(self, folder: Path, advertised_address: str) -> None:
        self.port = free_port()
        self.kubeconfig = folder / "kubeconfig"
        self._folder = folder
        self._advertised_address = advertised_address
        self._etcd = f"http://127.0.0.1:{free_port()}"
        self._etcd_peer = f"http://127.0.0.1:{free_port()}"
        self._certificate = folder / "server.crt"
        self._key = folder / "server.key"
        self._token = secrets.token_hex(16)

    def write_credentials(self) -> None:
        names = f"IP:127.0.0.1,IP:{SERVICE_ADDRESS},IP:{self._advertised_address},DNS:kubernetes.default.svc"
        run(
            *(tools.control_plane() / "openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc"),
            *("-days", "365", "-subj", "/CN=headwater-local", "-addext", f"subjectAltName={names}"),
            *("-keyout", self._key, "-out", self._certificate),
        )
        (self._folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        self.write_kubeconfig(self.kubeconfig, self._token)

    def client(self) -> httpx.Client:
        """For the API server, as the administrator."""
        return httpx.Client(
            base_url=f"https://127.0.0.1:{self.port}",
            headers={"Authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=self._certificate),
            timeout=60,
            trust_env=False,
        )

    def write_kubeconfig(self, path: Path, token: str) -> None:
        authority = base64.b64encode(self._certificate.read_bytes()).decode()
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        path.write_text(json.dumps(config))

    def command(self, program: str) -> list[str]:
        client = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        flags = {
            "etcd": self._etcd_flags(),
            "kube-apiserver": self._api_server_flags(),
            "kube-scheduler": client,
            "kube-controller-manager": [
                *client,
                f"--root-ca-file={self._certificate}",
                f"--service-account-private-key-file={self._key}",
                f"--flex-volume-plugin-dir={self._folder}/volume-plugins",
            ],
        }
        return [str(tools.control_plane() / program), *flags[program]]

    def _etcd_flags(self) -> list[str]:
        return [
            f"--data-dir={self._folder}/etcd",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={self._etcd_peer}",
            "--unsafe-no-fsync",
        ]

    def _api_server_flags(self) -> list[str]:
        # Pods reach the API server at the node's address, which exists only inside the sandbox.
        alone = self._advertised_address == "127.0.0.1"
        return [
            f"--etcd-servers={self._etcd}",
            f"--bind-address={'127.0.0.1' if alone else '0.0.0.0'}",
            f"--endpoint-reconciler-type={'none' if alone else 'lease'}",
            f"--advertise-address={self._advertised_address}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self._certificate}",
            f"--tls-private-key-file={self._key}",
            f"--token-auth-file={self._folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._key}",
            f"--service-account-signing-key-file={self._key}",
            f"--service-cluster-ip-range={SERVICE_ADDRESS}/24",
            "--kubelet-preferred-address-types=InternalIP",
        ]
