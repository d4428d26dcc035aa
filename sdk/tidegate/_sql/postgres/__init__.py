"""A PostgreSQL schema shared by many machines. Importing this package does not import psycopg."""

from tidegate._sql.postgres._database import PostgresDatabase, PostgresSource

__all__ = ["PostgresDatabase", "PostgresSource"]
