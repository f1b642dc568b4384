"""Liquibase: turns a changelog into the SQL that Liquibase 4.33 would send."""
