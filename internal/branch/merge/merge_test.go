package merge_test

import (
	"errors"
	"path/filepath"
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
	"lakefs-mount/versions"
)

func TestTheErrorKeepsAFewConflictsOfEachTable(t *testing.T) {
	s := newScript(t)
	must(s.lake.Create(t.Context(), "a", nil, versions.CreateOptions{Schema: must(schema.Parse("id int64, v int64")), Key: []string{"id"}}))
	s.run(twoBranches + "\n" + `main upsert t {id:1,v:"m"}`)
	for v, branch := range []string{"main", "b"} {
		must(write.Upsert{Inputs: writetest.CSV(0, 500, 1, v)}.Run(t.Context(), read.TableOf(must(s.on(branch).Table(t.Context(), "a"))).Table, write.Options{}))
	}
	var count int64
	_, err := s.lake.Merge(t.Context(), "b", versions.MergeOptions{Conflict: func(versions.Conflict) error { count++; return nil }})
	if e, is := errors.AsType[*versions.ConflictError](err); !is || e.Count != 501 || count != 501 || len(e.First) != 11 || e.First[10].Table != "t" {
		t.Errorf("got %v after %d conflicts", err, count)
	}
}

func TestAnAttachedTableIsBroughtRenamedAndDropped(t *testing.T) {
	s, delta := newScript(t), filepath.Join(t.TempDir(), "delta")
	s.run(twoBranches)
	must(s.lake.ExportDelta(t.Context(), "u", delta, versions.ExportOptions{}))
	must(s.on("b").Attach(t.Context(), "d", delta, versions.AttachOptions{}))
	s.run(`main merge b
		main has d {n:0}
		b rename d e
		main merge b
		main has e {n:0}
		main drop e
		b merge main
		b tables new@0 t@1 u@0`)
}

func TestTheOptionThatForbidsInlineObjectsWritesThemOut(t *testing.T) {
	s := newScript(t)
	s.run(twoBranches + "\nb alter u set inline=false\nmain append u {n:1}")
	l := read.TreeOf(s.lake).Lake
	folder := must(l.Table(t.Context(), "u")).ID
	before := must(l.InlineNames(t.Context(), folder))
	s.run("main merge b")
	if after := must(l.InlineNames(t.Context(), folder)); len(before) == 0 || len(after) > 0 {
		t.Errorf("the inline objects were %s, and are %s", before, after)
	}
}

func TestAMergeLocksNoTableThatItsSourceHasOnlyReceived(t *testing.T) {
	s := newScript(t)
	s.run(twoBranches + "\nmain append u {n:1}\nb merge main\nb compact u")
	s.overtake("main append u {n:2}") // this would wait for the merge
	must(s.lake.Merge(t.Context(), "b", versions.MergeOptions{}))
	s.run("main has u {n:0} {n:1} {n:2}")
}

func TestOnlyAMergeThatChangesTheBaseMakesAnotherStartAgain(t *testing.T) {
	for lines, want := range map[string]error{
		"c append u {n:1}\nmain merge c": nil,
		"b append u {n:1}\nc merge b":    nil,
		"b drop u\nc merge b":            branch.ErrMoved,
		"b branch d\nmain merge d":       branch.ErrMoved,
	} {
		s := newScript(t)
		s.run(twoBranches)
		l := read.TreeOf(s.lake).Lake
		point := must(meta.Query(t.Context(), l.On("b"), branch.Now))
		bases := must(meta.Query(t.Context(), l, branch.ReadGraph)).Bases([]meta.Moment{point.Moment}, []meta.Moment{branch.HeadOf(meta.Branch{})})
		s.run(lines)
		if err := l.View(t.Context(), func(tx *meta.Tx) error { return branch.CheckMerge(tx, point, bases) }); !errors.Is(err, want) {
			t.Errorf("after %q it gives %v", lines, err)
		}
	}
}
