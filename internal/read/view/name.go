package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
)

const (
	namePrefix = "part-"
	nameSuffix = ".parquet"
	hashDigits = 16
	sinceMark  = "_"
	// labelBytes is how many of a name's 255 bytes the partition labels may take. It leaves room for the suffix that a copying program adds.
	labelBytes = 192
	// MaxPartitionColumns leaves each label room for a name and a hash.
	MaxPartitionColumns = 8
	// spliceRevision must change whenever this package comes to write other bytes for the same rows.
	spliceRevision = 2
	// foreignRevision must change whenever the same external file comes to show other values.
	foreignRevision = 1
)

// Name returns part-<number>.<column>=<value>.<hash>.parquet, with a label for each partition column.
//
// The name holds the stored file's sequence number and revision, or the block of changes. So a lookup finds the file without
// loading the folder, and a name from an old listing still opens in any mount, with no state kept for it.
func (s *ServedFile) Name() string {
	name := []byte(namePrefix + s.number)
	if len(s.rows) > 0 {
		values := s.projection.Partition(&s.rows[0].File)
		values = values[:min(len(values), MaxPartitionColumns)]
		for i, value := range values {
			name = append(append(name, '.'), label(s.projection.table.PartitionBy[i], value, labelBytes/len(values)-1)...)
		}
	}
	if name = fmt.Appendf(name, ".%0*x", hashDigits, s.ID()); s.revised > 0 {
		name = strconv.AppendInt(name, s.revised, 16)
	}
	return string(name) + nameSuffix
}

// ID is a hash of everything that decides the file's bytes. For a file with encoded pages, that
// includes a sample of the encoders' output, which differs between processors.
func (s *ServedFile) ID() uint64 { return xxh3.Hash(s.identity()) }

func (s *ServedFile) identity() []byte {
	var first manifest.File
	if len(s.rows) > 0 {
		first = s.rows[0].File
	}
	identity := fmt.Appendf(nil, "%s %d %s %x", s.projection.table.ID, s.ModTime().UnixMicro(), first.Object, s.projection.fingerprint)
	if s.asStored() == nil {
		identity = fmt.Append(identity, " ", spliceRevision)
	}
	if !s.isEncoded() {
		return identity
	}
	identity = fmt.Appendf(identity, " %x", parquetio.EncoderFingerprint())
	for i := range s.rows {
		rows := &s.rows[i]
		identity = fmt.Appendf(identity, " %s %s %d %d", rows.File.Object, rows.Change, rows.Version, rows.Time)
		if bitmap := cmp.Or(rows.Only, rows.File.Bitmap); bitmap != nil {
			identity = fmt.Appendf(identity, " %t %s %d", rows.Only != nil, bitmap.Object, bitmap.Offset)
		}
		if rows.File.Foreign != nil {
			identity = fmt.Appendf(identity, " f%d %d %s %v", foreignRevision, rows.File.Size, s.projection.Partition(&rows.File).Key(), rows.File.Naming)
		}
		if s.hasMixedCommits() {
			identity = fmt.Appendf(identity, " o%s %d %d", rows.File.Lineage.Object, rows.File.Lineage.Offset, rows.Since)
		}
		for _, conversion := range s.projection.history(&rows.File) {
			identity = fmt.Appendf(identity, " c%d", conversion.Version)
		}
	}
	return identity
}

// FileReference identifies a stored file and its revision, as parsed from a served file's name.
type FileReference struct {
	Seq, Revised int64 // Seq is 0 for the empty file
	After        int64 // the version given to ServeAfter, or -1 if that left no rows out
}

// ParseFileName parses the name of a file from Serve or ServeAfter.
func ParseFileName(name string) (r FileReference, ok bool) {
	number, _, _ := strings.Cut(strings.TrimPrefix(name, namePrefix), ".")
	seq, since, _ := strings.Cut(number, sinceMark)
	name = strings.TrimSuffix(name, nameSuffix)
	hash := name[strings.LastIndexByte(name, '.')+1:]
	ok = true
	parse := func(text string, base int) int64 {
		n, err := strconv.ParseUint(text, base, 62)
		ok = ok && err == nil
		return int64(n)
	}
	r = FileReference{parse(seq, 10), parse("0"+hash[min(len(hash), hashDigits):], 16), parse("0"+since, 10) - 1}
	return r, ok
}

// ParseChangeFileName parses the name of a file from ServeChanges. It returns the file's block, and its number in the block.
func ParseChangeFileName(name string) (b Block, number int, ok bool) {
	_, err := fmt.Sscanf(name, namePrefix+"%d-%d-%d.", &b.First, &b.Commits, &number)
	inRange := err == nil && number >= 0 && b.First >= 0 && b.First < 1<<62 && b.Commits > 0 && b.Commits <= maxBlockCommits
	return b, number, inRange && Blocks(b.First, b.Last())[0] == b
}

// label returns column=value in at most limit bytes. Different values get different labels: a long label is cut, and ends in ~ and a hash.
func label(column string, value *string, limit int) string {
	text := manifest.NullPartition
	if value != nil {
		if text = escape(*value); text == manifest.NullPartition {
			text = "%5F" + text[1:]
		}
	}
	text = escape(column) + "=" + text
	if len(text) <= limit {
		return text
	}
	hash := fmt.Sprintf("~%012x", xxh3.HashString(text)>>16)
	return strings.ToValidUTF8(text[:limit-len(hash)], "") + hash
}

// escape writes everything but letters, digits, - and _ as %XX, so that a label is safe in a file
// name, a shell word and a glob. That includes dots, which separate the labels.
func escape(text string) string {
	var out []byte
	for _, r := range text {
		if r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, b := range []byte(string(r)) {
			out = fmt.Appendf(out, "%%%02X", b)
		}
	}
	return string(out)
}
