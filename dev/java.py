"""Java programs for the tests, from their Maven artifacts."""

import functools
import os
import ssl
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

from dev import CACHE, tools
from dev.shell import run

QUICK_START = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xverify:none")
"""Options for a Java program that must start quickly, and need not run fast."""

_FLYWAY = "12.4.0"
_FLYWAY_ARTIFACTS = (
    f"org.flywaydb:flyway-database-postgresql:{_FLYWAY}",
    "org.postgresql:postgresql:42.7.7",
    "org.apache.commons:commons-text:1.14.0",
    "org.fusesource.jansi:jansi:2.4.2",
    "tools.jackson.dataformat:jackson-dataformat-toml:3.1.1",
)
_LIQUIBASE_ARTIFACTS = (
    "org.liquibase:liquibase-core:4.33.0",
    "info.picocli:picocli:4.7.7",
    "org.postgresql:postgresql:42.7.7",
    "org.mariadb.jdbc:mariadb-java-client:3.5.3",
    "com.mysql:mysql-connector-j:9.3.0",
)
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>{}</dependency>"
_EXCLUDE_ALL = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"


@functools.cache
def home() -> Path:
    return tools.from_conda("java", ("openjdk 21.*", "maven 3.*")) / "lib/jvm"


def flyway() -> Path:
    """A folder with a small Java in java/ and Flyway in lib/."""
    # By itself, the command line would bring the driver of every database that Flyway knows.
    alone = [f"org.flywaydb:flyway-commandline:{_FLYWAY}"]

    def make(folder: Path) -> None:
        _download(folder, _FLYWAY_ARTIFACTS, alone=alone)
        run(home() / "bin/jlink", "--add-modules=java.se", "--no-header-files", f"--output={folder}/java")

    return tools.cached(CACHE / "tools/flyway", "Flyway", " ".join([*alone, *_FLYWAY_ARTIFACTS]), make)


def liquibase() -> list[str | Path]:
    """Its command, which reports no usage, and takes its XML schemas from its own jar."""
    offline = ("--analytics-enabled=false", "--secure-parsing=true")
    main = "liquibase.integration.commandline.LiquibaseCommandLine"
    return command(libraries("liquibase", _LIQUIBASE_ARTIFACTS), main, *offline)


def libraries(name: str, artifacts: Sequence[str]) -> Path:
    """A folder of these artifacts and all that they need."""
    return tools.cached(CACHE / "tools" / name, name, " ".join(artifacts), lambda to: _download(to, artifacts)) / "lib"


def command(libraries: Path, *arguments: str | Path) -> list[str | Path]:
    options = ("-Xmx768m", *QUICK_START, "-Djava.net.preferIPv4Stack=true")
    return [home() / "bin/java", *options, "-cp", f"{libraries}/*", *arguments]


def _download(folder: Path, artifacts: Sequence[str], *, alone: Sequence[str] = ()) -> None:
    """Put the artifacts into lib/, with what they need unless they are wanted `alone`."""
    dependencies = "".join(
        _DEPENDENCY.format(*artifact.split(":"), _EXCLUDE_ALL if artifact in alone else "")
        for artifact in (*alone, *artifacts)
    )
    (folder / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>local</groupId><artifactId>local</artifactId>"
        f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
    )
    options = f"{' '.join(QUICK_START)} {_trust_store_options(folder)}"
    with tools.locked(CACHE / "maven"):  # Maven does not lock its repository against other processes.
        run(
            *(home().parent.parent / "bin/mvn", "--batch-mode", f"-Dmaven.repo.local={CACHE}/maven"),
            *("dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib"),
            cwd=folder,
            env=os.environ | {"JAVA_HOME": str(home()), "MAVEN_OPTS": options},
        )


def _trust_store_options(folder: Path) -> str:
    """Java brings its own list of authorities, which lacks that of a company's mirror."""
    authorities = ssl.get_default_verify_paths().cafile
    if not authorities:
        return ""
    certificates = x509.load_pem_x509_certificates(Path(authorities).read_bytes())
    entries = [
        pkcs12.PKCS12Certificate(certificate, str(number).encode()) for number, certificate in enumerate(certificates)
    ]
    (folder / "trusted.p12").write_bytes(pkcs12.serialize_java_truststore(entries, BestAvailableEncryption(b"public")))
    return "-Djavax.net.ssl.trustStore=trusted.p12 -Djavax.net.ssl.trustStorePassword=public"
