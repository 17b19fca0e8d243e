package commit_test

import (
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/write/writetest"
)

// Each file of a commit is moved out of the location, and named in every way that might lead there.
func TestACommitCanNameOnlyFilesUnderItsLocation(t *testing.T) {
	f := plain(t)
	location := f.begin().base.Location
	outside := t.TempDir()
	must(0, os.MkdirAll(pathOf(location), 0o777))
	must(0, os.Symlink(outside, pathOf(location)+"/folder"))
	must(0, os.Symlink(outside+"/x", pathOf(location)+"/link"))
	must(0, syscall.Mkfifo(pathOf(location)+"/pipe", 0o600))
	sibling := location + "0/x"
	urls := []string{
		outside + "/x", sibling, location + "/../" + path.Base(location) + "0/x", location + "/folder/x", location + "/link", location + "/pipe",
		"s3://bucket" + pathOf(location) + "/x", "file://host" + pathOf(location) + "/x", location + "/missing", location + "/", "x",
	}
	for _, url := range urls {
		move := func(from string) string {
			for _, to := range []string{outside + "/x", sibling, location + "/x"} {
				put(to, readURL(from))
			}
			return url
		}
		moved := func(file spec.DataFile) spec.DataFile {
			file.Path = move(file.Path)
			return file
		}
		for _, build := range []func(e *engine){
			func(e *engine) { e.snapshot(spec.Append, nil, moved(e.data(row(9, 9)))) },
			func(e *engine) { e.snapshot(spec.Delete, nil, moved(e.positions(e.live(spec.Data)[0], 0))) },
			func(e *engine) { e.snapshot(spec.Delete, nil, moved(e.equalities(row(0, 0)))) },
			func(e *engine) {
				s := e.append(row(9, 9))
				s.ManifestList = move(s.ManifestList)
			},
			func(e *engine) {
				s := e.append(row(9, 9))
				last := &e.manifests[len(e.manifests)-1]
				last.Path = move(last.Path)
				put(s.ManifestList, must(spec.WriteManifestList(s, e.manifests)))
			},
		} {
			e := f.begin()
			build(e)
			expectRefusal(t, e.commit(), strconv.Quote(url))
		}
		must(0, f.begin().update(fmt.Sprintf(`{"action":"set-statistics","statistics":{"statistics-path":%q}}`, url)).commit())
		readURL(outside + "/x")
		readURL(sibling)
	}
	expect(t, f.load("t").Entry.Head, 0)
}

func TestFilesThatATableCannotTakeAreRefused(t *testing.T) {
	f := plain(t)
	for words, files := range map[string]func(e *engine, file spec.DataFile) []spec.DataFile{
		"twice":            func(_ *engine, file spec.DataFile) []spec.DataFile { return []spec.DataFile{file, file} },
		"only files under": func(e *engine, _ spec.DataFile) []spec.DataFile { return e.live(spec.Data) },
		"only Parquet":     func(_ *engine, file spec.DataFile) []spec.DataFile { file.Format = "ORC"; return []spec.DataFile{file} },
		"no position delete": func(_ *engine, file spec.DataFile) []spec.DataFile {
			file.Content = spec.PositionDeletes
			return []spec.DataFile{file}
		},
	} {
		e := f.begin()
		e.snapshot(spec.Append, nil, files(e, e.data(row(9, 9)))...)
		expectRefusal(t, e.commit(), words)
	}
	f.Expect("t/latest", writetest.Lines(0, 4, 0)...)
}

func TestStatisticsMakeNoVersionAndFlinksStateStays(t *testing.T) {
	f := plain(t)
	e := f.begin()
	state := put(e.url("metadata", ".avro"), nil)
	e.update(fmt.Sprintf(`{"action":"set-statistics","snapshot-id":1,"statistics":{"statistics-path":%q}}`, put(e.url("metadata", ".stats"), nil)))
	must(0, e.commit())
	expect(t, f.load("t").Entry.Head, 0)
	e.append(row(4, 0))
	must(0, e.commit())
	expect(t, strings.Join(f.engineFiles(), " "), pathOf(state))
}
