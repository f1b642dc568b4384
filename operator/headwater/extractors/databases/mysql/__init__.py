"""MySQL 5.7 and MariaDB 10.5, or newer."""
