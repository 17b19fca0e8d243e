// Package column is the root of the packages that hold rows in memory and work on their values. They know types, but not
// tables, and touch no files but their own temporary ones.
//
//   - batch holds rows as columns, in Parquet's own layout.
//   - scalar parses, formats and infers the types of single values, and encodes them as sort keys.
//   - convert fits columns to a schema without loss: an input's by name, and a stored file's by field id.
//   - govalue converts between batches and Go structs or maps, for the public API.
//   - spill keeps columns on disk while memory is short, and sorts more records than memory holds.
//   - variant turns Parquet's variant values into JSON text.
package column
