"""Connections, transactions and format versions. Stores speak to SQLite and PostgreSQL through one interface."""
