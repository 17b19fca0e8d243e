// Package write changes tables. It has the transaction, Txn, and a type for each operation that users can run:
// Create, Append, Upsert, Delete, Overwrite, Edit, Ingest, Alter, Drop, Undrop, Rename, Tag and Untag.
// A Joint commits several Txns at once.
//
// An operation writes its rows to pending objects without a lock. It then takes the table's write lock, works
// out its Effect on the newest version, and commits that in one metadata transaction. So:
//
//   - writes to a table are serializable, and a caller never has to retry because of another writer;
//   - every object is durable before a version names it;
//   - a write that fails changes nothing, unless its error is lake.ErrOutcomeUnknown;
//   - a write that repeats a transaction id changes nothing, and returns the first result.
//
// The packages below do the heavy work. stage encodes rows into files, and keyed decides which row wins a key. edit turns
// deleted and updated rows into deletion vectors and changes. compact merges files, and evolve changes schemas.
package write
