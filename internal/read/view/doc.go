// Package view turns stored files into the files and rows that readers see. The mount, export, SQL and the writers all read through it.
//
// A served file is a plain Parquet file with selected rows of stored files. Its name and mtime depend only on its content, and
// naming it reads no data file. No stored byte is decoded or given out before it has been verified. The files of an attached
// table are served in the same way, but have at most the CRCs of their pages to verify.
//
// A stored file keeps the schema that it was written with. A Projection shows it in another schema by field id, and reuses every
// stored chunk that it can. Adding, renaming or dropping a column costs only a new footer, as does a widening within the same
// bytes, and dropped values are not served. A new struct field, any other widening, or dropping "not null" encodes that leaf again.
//
// A chunk that has lost rows gets a slot, whose size follows from the stored footer, and is merged only when its bytes are read.
// Three things have no such bound, and are merged once more to be measured: a pack, a converted leaf, and a chunk that compresses
// so well that its slot would be huge. A list whose rows differ in length is read to count its entries.
//
// A row folder has at least one file, all with one schema, and nothing else. DuckDB and polars fail on an empty folder, and on files
// whose types differ. pandas and DuckDB silently drop a column that only later files have. polars fails on any other file, even a hidden
// one. Partition values are columns and not subfolders, as pandas and polars would read dt=007/ as 7.
//
// A partition's rows are in the order in which they were written, with two exceptions. Rows that an upsert completed from
// partial rows come last in their commit, and compaction moves small files behind large ones.
package view
