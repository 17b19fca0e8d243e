package manifest

// IndexRun describes a stored run. Its root block ends the object, and Checksum is that block's.
type IndexRun struct {
	Blob
	RootBytes int64 `json:"root_bytes"`
	Height    int   `json:"height"`
	Entries   int64 `json:"entries"`
	// Older is set by whoever opens a run that was written before its columns were widened.
	Older Translator `json:"-"`
}

// Translator stands between the present types and those of an older run. Widening keeps the order
// of keys, so the run serves as it is. What a method returns is valid until its next call.
type Translator interface {
	// NarrowKey returns nil if the older types cannot hold the key.
	NarrowKey(key []byte) []byte
	WidenKey(key []byte) ([]byte, error)
	WidenOrder(order []byte) ([]byte, error)
}
