// Package versions is the Go API of lakefs-mount: lakes of versioned tables.
// It does all that the commands do, except SQL and mounting, and builds without cgo.
//
// Every write is one atomic commit, durable when it returns, and serializable
// with the writes of all other goroutines and processes. A write that fails changes
// nothing, unless its error is ErrOutcomeUnknown. A version's rows never change
// except by a purge, and a read sees every commit that returned before it began.
// All types are safe for concurrent use.
//
// # Go values
//
// [Scan] reads rows as Go values, and [Values] and [Stream] write them. A row is a struct or a map with string keys.
// A struct's exported fields match columns by name, in any letter case, and the fields of an embedded struct count as its own.
// They are null if it is embedded as a pointer that is nil. A tag gives another name, leaves the field out, or declares the type of a column that the write creates:
//
//	UserID int64       `lakefs:"user_id"`
//	Cached string      `lakefs:"-"`
//	Price  json.Number `lakefs:"price,decimal(10,2) not null"`
//
// Each column type has a usual Go type, which is what an any receives:
//
//	bool, integers, floats   the Go type of that name; float32 for float16
//	decimal                  json.Number; a new column is decimal(38,9)
//	string, binary, json     string, []byte, json.RawMessage
//	uuid                     uuid.UUID of github.com/google/uuid
//	timestamp, date          time.Time in UTC; a new column is timestamp(ns, UTC)
//	duration, time           time.Duration, since midnight for a time; a new column is duration(ns)
//	list, struct             []any, map[string]any
//	map                      map[string]any or map[any]any; []map[string]any if Go cannot hash the keys
//	null                     nil
//
// Other Go types work wherever no value changes. Numbers convert to each other, and a string receives the text of any scalar.
// A type with the methods MarshalText and UnmarshalText, such as big.Int, converts through its text. Slices, structs and maps
// hold nested columns, and a slice of struct{Key K; Value V} keeps a map's order. A nil pointer, slice or map is a null.
// Nothing is rounded: a time.Time with nanoseconds does not fit a column of microseconds, nor a zoned time a column without a zone.
// A column of nanoseconds holds the years 1678 to 2261, so a time that may be unset needs a *time.Time.
package versions
