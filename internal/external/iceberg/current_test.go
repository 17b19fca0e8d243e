package iceberg

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/base"
)

func withTwoSnapshots(t *testing.T) *fixture {
	f := newFixture(t)
	f.commit(f.data("1 1 1 a"))
	f.commit(f.data("2 1 1 b"))
	return f
}

// saveAs writes a metadata file that is newer than all others.
func (f *fixture) saveAs(name string, snapshot int64) {
	f.CurrentSnapshotID, f.LastUpdatedMS = snapshot, f.LastUpdatedMS+1
	f.put("metadata/"+name+metadataSuffix, must(json.Marshal(f.Metadata)))
}

// wantNotice checks the rows, and that two reads give one notice with a text, or none for "".
func (f *fixture) wantNotice(rows, want string) {
	f.Helper()
	f.wantRows(rows) // a read that cannot tell the user must not use the notice up
	var got []string
	for range 2 {
		must(f.table.Current(base.WithNotice(f.Context(), func(text string) { got = append(got, text) })))
	}
	if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
		f.Errorf("got the notices %q, want %q", got, want)
	}
}

func TestTheNewestMetadataFileIsFound(t *testing.T) {
	f := withTwoSnapshots(t)
	f.put(hintFile, []byte("1"))
	f.wantRows("1 1 1 a, 2 1 1 b")
	f.saveAs("00000-registered", 1)
	f.wantRows("1 1 1 a")
	f.put("metadata/00001-a.metadata.json", []byte(`{"format-`))
	f.wantRows("1 1 1 a")
	must(0, os.Chtimes(filepath.Join(f.dir, "metadata/00001-a.metadata.json"), time.Time{}, time.Unix(1, 0)))
	f.wantError("00001-a.metadata.json cannot be read: it is not valid Iceberg metadata")
	f.saveAs("00001-a", 2)
	f.wantRows("1 1 1 a, 2 1 1 b")
	f.saveAs("00001-b", 1)
	f.wantError("are rival commits")
	f.saveAs("00002-c", 1)
	f.wantRows("1 1 1 a")
}

func TestWhatAFailedCommitLeftIsNeverShownSilently(t *testing.T) {
	const one, both = "1 1 1 a", "1 1 1 a, 2 1 1 b"
	f := withTwoSnapshots(t)
	f.saveAs("20481234-6f1c-4d0e-9a77-3c5be1d0a9f2", 1) // a Hadoop catalog's file before its rename
	f.wantNotice(both, "")
	f.saveAs("v9", 1)
	f.put(hintFile, []byte("1\n"))
	f.wantNotice(both, "v9.metadata.json is not read")

	f.saveAs("00000-a", 1)
	f.wantNotice(one, "00000-a.metadata.json is read as the table's newest")
	f.saveAs("00001-b", 2)
	time.Sleep(30 * time.Millisecond) // so that the folder's stamp settles, and only the hint's shows what follows
	f.wantNotice(both, "00001-b.metadata.json is read as the table's newest")
	f.put(hintFile, []byte("00000-a"))
	f.wantNotice(one, "00001-b.metadata.json is not read")
	f.put(hintFile, []byte(recordedLocation+"/metadata/00001-b.metadata.json"))
	f.wantNotice(both, "")
	f.put(hintFile, []byte("00002-c"))
	f.wantError(`names "00002-c.metadata.json", which is missing`)
}
