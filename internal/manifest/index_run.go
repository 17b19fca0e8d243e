package manifest

// IndexRun describes a stored run of a key index. The root block ends the object, and Checksum covers that block.
type IndexRun struct {
	Blob
	RootBytes int64 `json:"root_bytes"`
	Height    int   `json:"height"`
	Entries   int64 `json:"entries"`
	// Older is set, and never stored, for a run that was written before its columns were widened.
	Older Translator `json:"-"`
}

// Translator converts between the current column types and those of an older run. Widening keeps the order of keys, so
// the run need not be rewritten. A returned slice is valid until that method's next call.
type Translator interface {
	// NarrowKey returns nil if the older types cannot hold the key.
	NarrowKey(key []byte) []byte
	WidenKey(key []byte) ([]byte, error)
	WidenOrder(order []byte) ([]byte, error)
}
