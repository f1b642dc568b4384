"""SQL Server 2016 or newer. Written from its documented catalog views, and not run against a server."""
