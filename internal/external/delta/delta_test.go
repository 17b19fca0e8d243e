package delta

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
)

const idColumn = `{"name":"id","type":"long","nullable":true,"metadata":{}}`

func metadataLine(fields, configuration string) string {
	return fmt.Sprintf(`{"metaData":{"id":"x","format":{"provider":"parquet"},"partitionColumns":[],"configuration":{%s},"schemaString":%s}}`,
		configuration, strconv.Quote(`{"type":"struct","fields":[`+fields+`]}`))
}

func protocolLine(features string) string {
	return `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[` + features + `]}}`
}

var start = protocolLine("") + "\n" + metadataLine(idColumn, "") + "\n"

func add(path string) string {
	return fmt.Sprintf(`{"add":{"path":%q,"size":1,"modificationTime":1,"dataChange":true,"stats":"{\"numRecords\":3}"}}`+"\n", path)
}

func remove(path string) string {
	return fmt.Sprintf(`{"remove":{"path":%q,"dataChange":true}}`+"\n", path)
}

func put(t testing.TB, folder tablefolder.Folder, name, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(folder.Path(name)), 0o777), os.WriteFile(folder.Path(name), []byte(text), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func newLog(t testing.TB, commits ...string) tablefolder.Folder {
	folder := tablefolder.Local(t.TempDir())
	for version, text := range commits {
		put(t, folder, CommitName(int64(version)), text)
	}
	return folder
}

func namesOf(folder tablefolder.Folder, files []manifest.File) (names []string) {
	for _, f := range files {
		names = append(names, strings.TrimPrefix(f.Object, folder.String()+"/"))
	}
	return names
}

func filesAt(t testing.TB, r tablelog.Reader, version int64) ([]string, error) {
	l, err := r.Log(t.Context())
	if err != nil {
		return nil, err
	}
	v, err := l.Version(t.Context(), version)
	if err != nil {
		return nil, err
	}
	return namesOf(r.(*reader).folder, v.Files), nil
}

func expectFiles(t *testing.T, r tablelog.Reader, version int64, want ...string) {
	t.Helper()
	if got, err := filesAt(t, r, version); err != nil || !slices.Equal(got, want) {
		t.Errorf("v%d has %q, %v; want %q", version, got, err, want)
	}
}

func TestActionsAreReconciledByFileAndNotBySpellingOrOrder(t *testing.T) {
	folder := newLog(t, start+add("a%20b")+add("c")+add("c"))
	withVector := strings.Replace(add("c"), `"size"`, `"deletionVector":{"storageType":"i","pathOrInlineDv":"x","cardinality":1},"size"`, 1)
	put(t, folder, CommitName(1), withVector+remove("c")+remove("never")+remove("file://"+folder.String()+"/a%20b"))
	put(t, folder, CommitName(2), remove("c")+add("a b"))
	r := NewReader(folder, tablelog.Options{})
	expectFiles(t, r, 2, "a b", "c")
	expectFiles(t, r, 0, "a b", "c")
	expectFiles(t, r, 1, "c")
	l, _ := r.Log(t.Context())
	for version, want := range []string{"[] [a b c]", "[c a b] [c]", "[] [a b]"} {
		step, err := l.Diff(t.Context(), int64(version))
		if got := fmt.Sprint(namesOf(folder, step.Removed), namesOf(folder, step.Added)); err != nil || got != want {
			t.Errorf("v%d removes and adds %s, %v; want %s", version, got, err, want)
		}
	}
}

func TestAListingFindsTheVersionsThatCanBeReplayed(t *testing.T) {
	for _, c := range []struct{ names, want string }{
		{"0.json 1.json 1.crc 0.0000000001.compacted.json", "v0-v1"},
		{"0.json 2.checkpoint.parquet 3.json", "v0, v2-v3"},
		{"4.checkpoint.0000000001.0000000002.parquet 4.json 3.checkpoint.80a083e8.json", "v3-v4"},
		{"4.checkpoint.0000000001.0000000002.parquet 4.checkpoint.0000000002.0000000002.parquet 4.checkpoint.0000000001.0000000003.parquet", "v4"},
		{"0.json 2.json 2.checkpoint.0000000002.0000000002.parquet", "v0"},
	} {
		names := strings.Fields(c.names)
		for i := range names {
			names[i] = strings.Repeat("0", versionDigits-1) + names[i]
		}
		if got := listingOf(names).versions.String(); got != c.want {
			t.Errorf("%s has %s; want %s", c.names, got, c.want)
		}
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	field := func(text string) string {
		return protocolLine("") + metadataLine(strings.Replace(idColumn, `"long"`, text, 1), "")
	}
	for want, text := range map[string]string{
		`feature "catalogManaged"`:        protocolLine(`"timestampNtz","catalogManaged"`),
		"reader version 4":                `{"protocol":{"minReaderVersion":4}}`,
		`type "interval" in column "id"`:  field(`"interval"`),
		`type "decimal(39,0)"`:            field(`"decimal(39,0)"`),
		"nested more than 32 deep":        field(strings.Repeat(`{"type":"array","elementType":`, 40) + `"long"` + strings.Repeat("}", 40)),
		`"id" has no mapping`:             protocolLine(`"columnMapping"`) + metadataLine(idColumn, `"delta.columnMapping.mode":"id"`),
		`typeWidening of column "id"`:     metadataLine(strings.Replace(idColumn, "{}", `{"delta.typeChanges":[{"fromType":"string","toType":"long"}]}`, 1), ""),
		`"s3://bucket/x", but files`:      add("s3://bucket/x"),
		`storage type "z"`:                `{"add":{"path":"a","deletionVector":{"storageType":"z"}}}`,
		"01.json cannot be read: it is c": add("a") + `{"add":`,
		"action 1 is not an object":       "null",
	} {
		r := NewReader(newLog(t, start, text), tablelog.Options{})
		if _, err := filesAt(t, r, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
		expectFiles(t, r, 0)
	}
}

func TestALogThatHasLostItsEndIsRefused(t *testing.T) {
	folder := newLog(t, start)
	put(t, folder, lastCheckpoint, `{"version":1}`)
	if _, err := NewReader(folder, tablelog.Options{}).Log(t.Context()); err == nil || !strings.Contains(err.Error(), CommitName(1)) {
		t.Errorf("got %v", err)
	}
}

func TestABadCheckpointIsPassedOverOnlyIfThereIsAnotherWay(t *testing.T) {
	folder, name := newLog(t, start+add("a"), add("b")), strings.Replace(CommitName(1), "json", "checkpoint.parquet", 1)
	put(t, folder, name, "PAR1 is still being written")
	expectFiles(t, NewReader(folder, tablelog.Options{}), 1, "a", "b")
	if err := os.Remove(folder.Path(CommitName(0))); err != nil {
		t.Fatal(err)
	}
	if _, err := filesAt(t, NewReader(folder, tablelog.Options{}), 1); err == nil || !strings.Contains(err.Error(), name) {
		t.Errorf("got %v", err)
	}
	if _, err := filesAt(t, NewReader(folder, tablelog.Options{}), 0); !errors.As(err, new(*tablelog.GoneError)) {
		t.Errorf("a version before the checkpoint gives %v", err)
	}
}

func TestAReaderFollowsCommitsAndATableThatIsReplaced(t *testing.T) {
	folder := newLog(t, `{"metaData":{}}`+protocolLine(""), start+add("a"))
	r := NewReader(folder, tablelog.Options{})
	if _, err := filesAt(t, r, 0); !errors.As(err, new(*tablelog.GoneError)) {
		t.Errorf("a version without columns gives %v", err)
	}
	expectFiles(t, r, 1, "a")
	put(t, folder, CommitName(2), add("b"))
	expectFiles(t, r, 2, "a", "b")
	put(t, folder, CommitName(1), start+add("other"))
	put(t, folder, CommitName(2), add("table"))
	expectFiles(t, r, 2, "other", "table")
}

// The example of the specification, and one that ends in a short group.
var inlineVectors = map[string][]uint32{
	"wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L": {3, 4, 7, 11, 18, 29},
	"^Bg9^0rr910000000000iXQKl0rr91000005c8Xg##093":      {3},
}

func TestAnInlineVectorGivesItsRowsOrAnError(t *testing.T) {
	for text, want := range inlineVectors {
		v := DeletionVector{StorageType: inlineStorage, PathOrInlineDv: text, SizeInBytes: 40, Cardinality: int64(len(want))}
		if got, err := v.read(t.Context(), tablefolder.Local("/t"), "a"); err != nil || !slices.Equal(got.ToArray(), want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
		v.Cardinality++
		if _, err := v.read(t.Context(), tablefolder.Local("/t"), "a"); err == nil || !strings.Contains(err.Error(), "/t/a") {
			t.Errorf("with another count, got %v", err)
		}
	}
}

func BenchmarkReplayLog(b *testing.B) {
	const commits, filesPerCommit = 200, 50
	texts := []string{start}
	for version := 1; version <= commits; version++ {
		text := remove(fmt.Sprint(version-1, "-0"))
		for i := range filesPerCommit {
			text += add(fmt.Sprint(version, "-", i))
		}
		texts = append(texts, text)
	}
	folder := newLog(b, texts...)
	for b.Loop() {
		if files, err := filesAt(b, NewReader(folder, tablelog.Options{}), commits); err != nil || len(files) != commits*(filesPerCommit-1)+1 {
			b.Fatalf("got %d files, %v", len(files), err)
		}
	}
}
