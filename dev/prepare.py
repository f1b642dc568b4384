"""Builds and downloads what the tests of Jobs need, in the order in which they need it, so that they need not wait."""

from dev import images
from dev.cluster import sandbox
from dev.servers import kafka

if __name__ == "__main__" and not sandbox.why_unavailable():
    images.postgres()
    kafka.libraries()
    images.git_server()
    images.mysql()
    images.mariadb()
    images.flyway()
