package delta

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/read/view"
)

const allocationLimit = 256 << 20

// FuzzCommit checks the files of a version against the Diff of its commit.
func FuzzCommit(f *testing.F) {
	f.Add(add("b") + remove("a") + `{"commitInfo":{"timestamp":5,"operation":"WRITE","operationParameters":{"mode":"Append"}}}`)
	f.Add(protocolLine(`"columnMapping"`) + metadataLine(`{"name":"m","type":{"type":"map","keyType":"string","valueType":"decimal(5,2)"},`+
		`"metadata":{"delta.columnMapping.id":1,"delta.columnMapping.physicalName":"c"}}`, `"delta.columnMapping.mode":"id"`))
	f.Add(strings.Replace(start, "[],\"conf", "[\"id\"],\"conf", 1) + `{"add":{"path":"a","dataChange":true,"partitionValues":{"id":"7"},` +
		`"deletionVector":{"storageType":"u","pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^","offset":1,"sizeInBytes":40}}}`)
	folder := newLog(f, start+add("a"))
	f.Fuzz(func(t *testing.T, text string) {
		put(t, folder, CommitName(1), text)
		testutil.LimitAllocation(t, allocationLimit, func() { checkCommit(t, folder) })
	})
}

func checkCommit(t *testing.T, folder tablefolder.Folder) {
	l, err := NewReader(folder, tablelog.Options{}).Log(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_, commitErr := l.Commit(t.Context(), 1)
	step, stepErr := l.Diff(t.Context(), 1)
	v, err := l.Version(t.Context(), 1)
	if errors.As(err, new(*tablelog.GoneError)) {
		return
	}
	if (err == nil) != (stepErr == nil) || err == nil && commitErr != nil {
		t.Fatalf("the version gives %v, its step %v and its commit %v", err, stepErr, commitErr)
	} else if err != nil {
		return
	}
	if changed := len(step.Added) + len(step.Removed); changed > 0 && len(v.Files) != 1+len(step.Added)-len(step.Removed) {
		t.Fatalf("%d added and %d removed files lead to %d", len(step.Added), len(step.Removed), len(v.Files))
	}
	shape, err := view.NewProjection(view.Table{Schema: v.Schema, Naming: v.Naming, PartitionBy: v.PartitionBy}, view.VersionFolder)
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range shape.RelationOfFiles(v.Files).Files {
		if name := part.Name(); len(name) > 255 || strings.Contains(name, "/") {
			t.Fatalf("a file has the name %q", name)
		}
	}
}

// FuzzCheckpoint expects a complete state, or an error that names a file of the log.
func FuzzCheckpoint(f *testing.F) {
	folder, name := newLog(f, start+add("a")+add("b")), strings.Replace(CommitName(0), "json", "checkpoint.parquet", 1)
	s, err := ReadState(f.Context(), folder)
	if err == nil {
		err = WriteCheckpoint(f.Context(), folder, s, false)
	}
	seed, readErr := os.ReadFile(folder.Path(name))
	if err = errors.Join(err, readErr); err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		put(t, folder, name, string(data))
		testutil.LimitAllocation(t, 4*allocationLimit, func() {
			s, err := (&checkpoint{files: []string{name}}).load(t.Context(), folder)
			if err != nil && !strings.Contains(err.Error(), LogDir) || bytes.Equal(data, seed) && (err != nil || len(s.files) != 2) {
				t.Fatalf("got %v", err)
			}
		})
	})
}

// FuzzVector expects positions in order, and as many as the log says.
func FuzzVector(f *testing.F) {
	for text, rows := range inlineVectors {
		f.Add(decodeZ85(text), int64(len(rows)))
	}
	f.Fuzz(func(t *testing.T, data []byte, rows int64) {
		testutil.LimitAllocation(t, allocationLimit, func() {
			positions, err := parseVector(data, rows)
			if err != nil || rows > 1<<20 {
				return
			}
			list := positions.ToArray()
			for i := range list {
				if i > 0 && list[i] <= list[i-1] || int64(len(list)) != rows {
					t.Fatalf("got %v for %d rows", list, rows)
				}
			}
		})
	})
}

// FuzzStats compares jsonMembers with a JSON parser.
func FuzzStats(f *testing.F) {
	f.Add(`{"minValues":{"numRecords":1,"s":"}\"\\"}, "numRecords" : 7,"nullCount":{"a":0,"b":[1,{}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		got, want := maps.Collect(jsonMembers(text)), map[string]jsontext.Value{}
		if json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		for key, value := range want {
			if strings.Contains(text, `"`+key+`"`) && !strings.Contains(text, `\u`) && !strings.ContainsAny(key, `\"/`) && got[key] != string(value) {
				t.Fatalf("%q is %q; want %q", key, got[key], value)
			}
		}
	})
}
