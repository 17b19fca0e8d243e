package lake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// Commit is the commit record of a version. Its JSON is commits/N.json.
type Commit struct {
	ID        string    `json:"-"` // WriteOptions.CommitID, or else random
	Version   int64     `json:"version"`
	Time      Timestamp `json:"time"` // later than that of the version before
	Operation string    `json:"operation"`
	Inserted  int64     `json:"inserted"`
	Updated   int64     `json:"updated"`
	Deleted   int64     `json:"deleted"`
	Stale     int64     `json:"stale,omitempty"` // rows of the input that lost to newer ones
	Rows      int64     `json:"rows"`            // in the whole table
	Message   string    `json:"message,omitempty"`
	User      string    `json:"user,omitempty"`
	TxnID     string    `json:"txn_id,omitempty"`
	Sources   []string  `json:"sources,omitempty"`
	Predicate string    `json:"predicate,omitempty"` // the SQL predicate that chose the rows
	Altered   []string  `json:"altered,omitempty"`   // each change to the schema or the options, in words
	Restored  *int64    `json:"restored,omitempty"`  // the version that a restore brought back
	Purged    int64     `json:"purged,omitempty"`    // the rows that a purge erased, counting each stored copy
	FilesIn   int       `json:"files_in,omitempty"`  // how many files were compacted
	FilesOut  int       `json:"files_out,omitempty"` // how many files replaced them
	Instant   string    `json:"instant,omitempty"`   // Hudi's name for the commit, or Iceberg's snapshot id
	// Merged is set by a merge. It has the source's Branch, and the Version that the table had there.
	Merged *meta.Merged `json:"merged,omitempty"`
	// Uncounted means that Inserted, Updated and Deleted are unknown, because an attached table's source has lost the files that would tell.
	Uncounted bool `json:"uncounted,omitempty"`
	// Vacuumed is set by History if the version's rows are no longer kept.
	Vacuumed bool `json:"vacuumed,omitempty"`
}

// Summary gives the version and the counts in a line, as "v1: 2 inserted, 3 updated, 0 deleted".
func (c Commit) Summary() string {
	line := fmt.Sprintf("v%d: %d inserted, %d updated, %d deleted", c.Version, c.Inserted, c.Updated, c.Deleted)
	if c.Stale > 0 {
		line += fmt.Sprintf(", %d stale", c.Stale)
	}
	return line
}

// Timestamp is an instant whose text always has six decimals and is in UTC, so that it sorts as time does.
type Timestamp struct{ time.Time }

func (t Timestamp) String() string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }

// MarshalJSON implements json.Marshaler.
func (t Timestamp) MarshalJSON() ([]byte, error) { return json.Marshal(t.String()) }

// CommitOf converts a stored commit to the public commit record.
func CommitOf(c meta.Commit) Commit {
	return Commit{
		ID: c.ID, Version: c.Version, Time: Timestamp{TimeOf(c.Time)}, Operation: c.Operation,
		Inserted: c.Inserted, Updated: c.Updated, Deleted: c.Deleted, Stale: c.Stale, Rows: c.Rows,
		Message: c.Message, User: c.User, TxnID: c.TxnID, Sources: c.Sources, Predicate: c.Predicate, Altered: c.Altered,
		Instant: c.Instant, Restored: c.Restored, Purged: c.Purged, FilesIn: c.FilesIn, FilesOut: c.FilesOut, Merged: c.Merged,
	}
}

// ParseNumber parses a version's number. It accepts only the canonical spelling, so that each version has one name.
func ParseNumber(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0 && strconv.FormatInt(n, 10) == text
}

// IsNumbered reports whether a version is given as "3" or "v3", and so always names the same version.
func IsNumbered(version string) bool {
	_, isNumber := ParseNumber(strings.TrimPrefix(version, "v"))
	return isNumber
}

// IsTag reports whether a version's name is looked up among the tags. A relative time is, as earlier releases let a tag have such a name.
func IsTag(version string) bool {
	if version == Latest || IsNumbered(version) {
		return false
	}
	_, isTime := scalar.ParseInstant(version)
	return !isTime
}

// FindVersion returns the commit of a version that is given as "latest", "3", "v3", a
// tag or a time. It fails if the version has been vacuumed.
func FindVersion(tx *meta.Tx, entry meta.Table, version string) (c meta.Commit, err error) {
	if c, err = findCommit(tx, entry, version); err == nil {
		err = CheckKept(tx, entry, manifest.SpanOf(c.Version))
	}
	return c, err
}

func findCommit(tx *meta.Tx, entry meta.Table, version string) (meta.Commit, error) {
	if version == Latest {
		return tx.Commit(entry, entry.Head)
	}
	if n, isNumber := ParseNumber(strings.TrimPrefix(version, "v")); isNumber {
		return CommitNumbered(tx, entry, n)
	}
	if at, isTime := scalar.ParseInstant(version); isTime {
		return CommitAt(tx, entry, at)
	}
	tag, found, err := tx.Tag(entry.ID, version)
	if at, isTime := ParseTime(version, tx.Now()); isTime && !found && err == nil {
		return CommitAt(tx, entry, at)
	} else if !found {
		return meta.Commit{}, cmp.Or(err, NotAVersion(entry.Name, version))
	}
	return tx.Commit(entry, tag.Version)
}

// NotAVersion returns the error for a text that names no version.
func NotAVersion(table, text string) error {
	return NotFound("%q is not a version of %s; give latest, a number like 3 or v3, a tag, or a time like %s", text, table, TimeExamples)
}

// NoVersion returns the error for a number beyond the newest version.
func NoVersion(table string, version, head int64) error {
	return NotFound("%s has no version %d; its newest is v%d", table, version, head)
}

// CommitNumbered returns the commit of a version, even if the version has been vacuumed.
func CommitNumbered(tx *meta.Tx, entry meta.Table, version int64) (meta.Commit, error) {
	if version > entry.Head {
		return meta.Commit{}, NoVersion(entry.Name, version, entry.Head)
	} else if version < entry.First {
		return meta.Commit{}, NotFound("%s has no version %d; it was imported from v%d on", entry.Name, version, entry.First)
	}
	return tx.Commit(entry, version)
}

// CommitAt returns the newest commit that is not later than a time.
func CommitAt(tx *meta.Tx, entry meta.Table, at time.Time) (meta.Commit, error) {
	var failure error
	later := sort.Search(int(entry.Head-entry.First)+1, func(i int) bool {
		c, err := tx.Commit(entry, entry.First+int64(i))
		failure = cmp.Or(failure, err)
		return TimeOf(c.Time).After(at)
	})
	if failure == nil && later == 0 {
		failure = NotFound("%s has no version at %s; it was created at %s", entry.Name, at.Format(time.RFC3339Nano), Timestamp{TimeOf(entry.Created)})
	}
	if failure != nil {
		return meta.Commit{}, failure
	}
	return tx.Commit(entry, entry.First+int64(later-1))
}

// Latest names the newest version.
const Latest = "latest"

// The values of Commit.Operation.
const (
	OpCreate      = "create"
	OpClone       = "clone"
	OpAppend      = "append"
	OpOverwrite   = "overwrite"
	OpUpsert      = "upsert"
	OpDelete      = "delete"
	OpAlter       = "alter"
	OpDrop        = "drop"
	OpUndrop      = "undrop"
	OpRename      = "rename"
	OpTag         = "tag"
	OpCompact     = "compact"
	OpRestore     = "restore"
	OpPurge       = "purge"
	OpMerge       = "merge"
	OpTransaction = "transaction" // the COMMIT of SQL
	OpAttach      = "attach"
	OpImport      = "import"
	OpRepair      = "repair" // makes a version only where a fork shares the newest
)

// VerifiedManifest returns the manifest entries of a version. A lost entry has no checksum
// to fail, so their rows are checked against the commit's count.
func VerifiedManifest(tx *meta.Tx, entry meta.Table, c meta.Commit) ([]manifest.Entry, error) {
	entries, err := tx.Manifest(entry, c.Version)
	var count int64
	for _, r := range entries {
		count += r.File.Rows
	}
	if err == nil && count != c.Rows {
		err = Errorf(ErrDamaged, "the lake's metadata is damaged (restore it from a copy): v%d of %s has %d rows, but its files hold %d",
			c.Version, entry.Name, c.Rows, count)
	}
	return entries, err
}

// ProcessUser returns the name of the user who runs this process.
var ProcessUser = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
})

// AncestorsOf returns a version and the versions that it descends from. A restore descends from the version that it brought
// back, and any other commit from the previous version. restores is newest first, and the answer holds only as far back as
// it goes.
func AncestorsOf(version int64, restores []meta.Commit) (ancestors manifest.SpanSet) {
	for _, r := range restores {
		if r.Version <= version {
			ancestors.Add(manifest.Span{First: r.Version, Last: version})
			version = *r.Restored
		}
	}
	ancestors.Add(manifest.Span{Last: version})
	return ancestors
}
