package spec

import "lakefs-mount/schema"

// Content is what a file holds.
type Content int32

// The contents of files. A manifest's Content is Data or Deletes.
const (
	Data            Content = 0
	PositionDeletes Content = 1 // also a deletion vector of format version 3
	EqualityDeletes Content = 2
	Deletes         Content = 1
)

// Status says what the snapshot that wrote a manifest did to one of its files.
type Status int32

// The statuses. A Deleted entry is no part of its snapshot.
const (
	Existing Status = 0
	Added    Status = 1
	Deleted  Status = 2
)

// The values of a DataFile's Format that callers tell apart.
const (
	Parquet = "PARQUET"
	Puffin  = "PUFFIN"
)

// Inherited is a snapshot id or sequence number that WriteManifest leaves null, so that readers take it from the manifest list.
const Inherited = -1

// ManifestFile is an entry of a manifest list.
type ManifestFile struct {
	Path              string
	Length            int64
	SpecID            int32
	Content           Content
	SequenceNumber    int64
	MinSequenceNumber int64
	AddedSnapshotID   int64
	// The counts are -1 if a list of format version 1 lacks them.
	AddedFiles, ExistingFiles, DeletedFiles int32
	AddedRows, ExistingRows, DeletedRows    int64
	Partitions                              []FieldSummary // one for each field of the spec, or none
	IsEncrypted                             bool           // never written
}

// FieldSummary bounds one partition field in all files of a manifest.
type FieldSummary struct {
	ContainsNull, ContainsNaN bool   // ContainsNaN is also set if the list does not say
	Lower, Upper              []byte // single values; nil if all values are null or NaN
}

// Entry is an entry of a manifest.
type Entry struct {
	Status             Status
	SnapshotID         int64 // of the snapshot that added the file, or that deleted it
	SequenceNumber     int64 // the age of the file's rows, which decides which deletes apply
	FileSequenceNumber int64
	File               DataFile
}

// DataFile describes a data file or a delete file.
type DataFile struct {
	Content Content
	Path    string
	Format  string // in upper case
	// Partition has a single value for each field of the manifest's partition spec, or nil for null. An empty string is not nil.
	Partition   [][]byte
	RecordCount int64
	Size        int64
	// The metrics are keyed by field id, and any may be missing. Bounds are single values.
	ColumnSizes, ValueCounts, NullCounts, NaNCounts map[int32]int64
	LowerBounds, UpperBounds                        map[int32][]byte
	SplitOffsets                                    []int64
	EqualityIDs                                     []int32
	ReferencedDataFile                              string // if set, the only data file that a delete file applies to

	// These members are never written. The first two locate a deletion vector in a Puffin file.
	ContentOffset, ContentSize int64
	IsEncrypted                bool
}

// The field ids of the columns file_path and pos of a position delete file.
const (
	DeleteFilePathID = 2147483546
	DeletePosID      = 2147483545
)

// PositionDeleteSchema returns the columns of a position delete file. Its rows must be sorted by both.
func PositionDeleteSchema() schema.Schema {
	return schema.Schema{Fields: []schema.Field{
		{ID: DeleteFilePathID, Name: "file_path", Type: schema.Type{Kind: schema.String}, Required: true},
		{ID: DeletePosID, Name: "pos", Type: schema.Type{Kind: schema.Int64}, Required: true},
	}}
}
