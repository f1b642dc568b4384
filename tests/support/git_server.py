"""A real Git server, as a pod behind a Service, with one repository that answers over HTTPS and SSH."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from dev import images
from dev.certificates import self_signed
from tests.support.manifests import as_yaml, secret

HOST = "git.default.svc.cluster.local"
HTTPS = f"https://{HOST}/git/shop.git"
SSH = f"git@{HOST}:/srv/git/shop.git"
ALLOWED = "--job-git-cidr=10.244.0.0/16"
"""The operator's flag that lets Jobs reach it."""
PASSWORD = "c0rrect/h@rse%41"


def key_pair():
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    return private.decode(), key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


class GitServer:
    def __init__(self, cluster, folder):
        self._cluster = cluster
        certificate, key = (file.read_text() for file in self_signed(folder, f"DNS:{HOST}"))
        (host_key, host_public), (identity, user_public) = key_pair(), key_pair()
        self.https_secret = {"username": "ci", "password": PASSWORD, "ca.crt": certificate}
        self.ssh_secret = {"identity": identity.strip(), "known_hosts": f"{HOST} {host_public}"}
        keys = {"tls.crt": certificate, "tls.key": key, "host": host_key, "user.pub": user_public}
        self._start(secret("git", passwords=f"ci:{PASSWORD}\n", **keys))

    def commit(self, files, *, branch="main"):
        """Adds to the branch, and returns the commit. A Path among the files is where a link leads."""
        for name, content in files.items():
            write = 'cat > "$1"' if isinstance(content, str) else f'ln -s {content} "$1"'
            self._shell(f'mkdir -p "$(dirname "$1")" && {write}', name, stdin=str(content))
        identity = "-c user.name=test -c user.email=test@example.org"
        return self._shell(
            f"git checkout -qB {branch} && git add -A && git {identity} commit -qm more && git rev-parse HEAD"
        ).strip()

    def _shell(self, script, *arguments, stdin=""):
        command = ("sh", "-c", f"cd /srv/git/shop.git && {script}", "sh", *arguments)
        return self._cluster.kubectl("exec", "--stdin", "git", "--", *command, stdin=stdin)

    def _start(self, keys):
        self._cluster.node.load([images.git_server()])
        metadata = {"name": "git", "labels": {"app": "git"}}
        container = {
            "name": "git",
            "image": images.GIT_SERVER,
            "volumeMounts": [{"name": "keys", "mountPath": "/keys"}],
            "readinessProbe": {"tcpSocket": {"port": 443}, "periodSeconds": 1},
        }
        volume = {"name": "keys", "secret": {"secretName": "git", "defaultMode": 0o400}}
        pod = {"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 0}
        service = {"selector": {"app": "git"}, "ports": [{"name": "https", "port": 443}, {"name": "ssh", "port": 22}]}
        objects = [
            {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}
            for kind, spec in {"Pod": pod, "Service": service}.items()
        ]
        self._cluster.kubectl("apply", "-f", "-", stdin=as_yaml(keys, *objects))
        self._cluster.kubectl("wait", "--for=condition=Ready", "pod/git", "--timeout=60s")
        self._cluster.kubectl(
            "exec", "git", "--", "git", "init", "--quiet", "--initial-branch=main", "/srv/git/shop.git"
        )
