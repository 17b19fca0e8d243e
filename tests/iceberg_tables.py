"""Has pyiceberg write a table into a folder, with no server or database."""

from pyiceberg.catalog import MetastoreCatalog
from pyiceberg.table import CommitTableResponse, Table


class OneTableCatalog(MetastoreCatalog):
    """Writes metadata files as pyiceberg's SQL, Hive and Glue catalogs do, with its pointer in memory."""

    def create_table(self, identifier, schema, **options):
        return self.point_to(self._create_staged_table(identifier, schema, **options))

    def load_table(self, identifier):
        return self.current

    def commit_table(self, table, requirements, updates):
        staged = self._update_and_stage_table(self.current, table.name(), requirements, updates)
        self.point_to(staged)
        return CommitTableResponse(metadata=staged.metadata, metadata_location=staged.metadata_location)

    def point_to(self, staged):
        self._write_metadata(staged.metadata, staged.io, staged.metadata_location)
        self.current = Table(staged.name(), staged.metadata, staged.metadata_location, staged.io, self)
        return self.current


OneTableCatalog.__abstractmethods__ = frozenset()  # the rest of a catalog is never called


def create(location, schema, settings=None, **options):
    catalog = OneTableCatalog("test", **settings or {})
    return catalog.create_table("db.t", schema, location=str(location), **options)
