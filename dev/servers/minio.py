"""A throw-away MinIO on loopback, with made-up credentials."""

from pathlib import Path
from typing import Any

import boto3

from dev import tools
from dev.processes import Processes
from dev.shell import answers, free_port, wait_for


class Minio:
    environment = {
        "AWS_ACCESS_KEY_ID": "made-up-key",
        "AWS_SECRET_ACCESS_KEY": "made-up-s3cret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data = folder / "data"
        self._processes = Processes(folder)
        self.key, self.secret, region, _ = self.environment.values()
        self.client: Any = boto3.client(
            "s3", region, endpoint_url=self.url, aws_access_key_id=self.key, aws_secret_access_key=self.secret
        )

    def start(self) -> None:
        settings = {
            "MINIO_ROOT_USER": self.key,
            "MINIO_ROOT_PASSWORD": self.secret,
            "HOME": str(self._processes.folder),
        }
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_SCANNER_SPEED": "slowest"}
        command = (tools.minio() / "minio", "server", self.data, f"--address=127.0.0.1:{self.port}")
        self._processes.start("minio", *command, env=settings)
        wait_for("MinIO", lambda: answers(f"{self.url}/minio/health/cluster"))

    def session(self, policy: str) -> dict[str, str]:
        """The variables of a session that may do only what the policy allows."""
        keys = {"aws_access_key_id": self.key, "aws_secret_access_key": self.secret}
        tokens = boto3.client("sts", "us-east-1", endpoint_url=self.url, **keys)
        given = tokens.assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="test", Policy=policy)[
            "Credentials"
        ]
        names = {
            "ACCESS_KEY_ID": "AccessKeyId",
            "SECRET_ACCESS_KEY": "SecretAccessKey",
            "SESSION_TOKEN": "SessionToken",
        }
        return {f"AWS_{variable}": given[field] for variable, field in names.items()}

    def stop(self) -> None:
        self._processes.stop_all()
