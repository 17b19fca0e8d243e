package merge_test

import (
	"errors"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/versions"
)

// overtake runs some lines as another process would, once the script's lake starts to write an object.
func (s *script) overtake(lines string) {
	other := &script{s.t, must(versions.Open(s.lake.Dir()))}
	done := false
	writetest.Overtake(read.TreeOf(s.lake).Lake, func() {
		other.run(lines)
		done = true
	})
	s.t.Cleanup(func() {
		if _ = other.lake.Close(); !done {
			s.t.Error("nothing was overtaken")
		}
	})
}

const twoBranches = `main create t key=id {id:1,v:"a"} {id:2,v:"a"}
	main create u {n:0}
	main branch b
	main branch c
	b upsert t {id:1,v:"b"}
	b create new {n:1}`

func TestAMergeThatIsOvertakenIsPlannedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile, after string
		err              error
	}{
		"by a write to the source": {meanwhile: "b upsert t {id:2,v:\"late\"}\nb compact t\nmain vacuum", after: `main has t {id:1,v:"b"} {id:2,v:"a"}
			main merge b
			main has t {id:1,v:"b"} {id:2,v:"late"}`},
		"by a write to another table": {meanwhile: "main append u {n:1}\nmain rename u w", after: "main tables new@0 t@1 w@1"},
		"by another merge":            {meanwhile: "c append u {n:1}\nmain merge c", after: "main tables new@0 t@1 u@1"},
		"by the opposite merge":       {meanwhile: "main append u {n:1}\nb merge main", after: "main tables new@0 t@1 u@1\nmain merge b\nmain has u {n:0} {n:1}"},
		"by a create of the name":     {meanwhile: "main create new {n:2}", after: "main tables new@0 t@0 u@0", err: versions.ErrConflict},
		"by the end of the source":    {meanwhile: "main unbranch b\nmain vacuum", after: "main tables t@0 u@0", err: versions.ErrNotFound},
		"by a new source of the name": {meanwhile: "main unbranch b\nmain branch b", after: "main tables t@0 u@0", err: versions.ErrNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScript(t)
			s.run(twoBranches)
			s.overtake(test.meanwhile)
			if _, err := s.lake.Merge(t.Context(), "b", versions.MergeOptions{}); !errors.Is(err, test.err) {
				t.Fatalf("got %v, want %v", err, test.err)
			}
			s.run(test.after)
		})
	}
}

func TestAMergeBesideOneIntoItsSourceLeavesNoBaseToVacuum(t *testing.T) {
	s := newScript(t)
	s.run(twoBranches + "\nc append u {n:1}\nb merge c")
	s.overtake("c append u {n:2}\nb merge c\nmain vacuum")
	must(s.lake.Merge(t.Context(), "b", versions.MergeOptions{}))
	s.run("main merge c\nmain has u {n:0} {n:1} {n:2}")
}

func TestRacingMergesApplyEachRowOnce(t *testing.T) {
	for name, options := range map[string]func(*testing.T) versions.InitOptions{
		"local": func(*testing.T) versions.InitOptions { return versions.InitOptions{} },
		"shared": func(t *testing.T) versions.InitOptions {
			return versions.InitOptions{Meta: testutil.Postgres(t), Data: testutil.S3(t)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(t.TempDir(), "lake")
			must(versions.Init(t.Context(), dir, options(t)))
			s := openScript(t, dir)
			s.run(twoBranches + "\nb append u txn=one {n:1}\nc append u {n:2}\nc alter t add w string\nmain append u {n:3}")
			var group errgroup.Group
			for _, pair := range [][2]string{{"b", "main"}, {"b", "main"}, {"c", "main"}, {"main", "b"}, {"c", "b"}} {
				group.Go(func() error {
					_, err := s.on(pair[1]).Merge(t.Context(), pair[0], versions.MergeOptions{})
					return err
				})
			}
			if err := group.Wait(); err != nil {
				t.Fatal(err)
			}
			s.run(`main merge b
				b merge main
				main append u txn=one is=repeat {n:1}
				main has u {n:0} {n:1} {n:2} {n:3}
				b has u {n:0} {n:1} {n:2} {n:3}
				b has t {id:1,v:"b",w:null} {id:2,v:"a",w:null}`)
		})
	}
}

func TestWritesOnTwoBranchesNeverTakeOneFieldID(t *testing.T) {
	for _, line := range []string{`main upsert t schema=merge {id:1,p:"p"}`, "main alter t add p string; type v=binary"} {
		s := newScript(t)
		s.run(twoBranches)
		s.overtake("c alter t add q string")
		s.run(line + "\nc upsert t {id:2,q:\"q\"}\nmain merge c")
		if fields := must(must(s.lake.Table(t.Context(), "t")).Info(t.Context())).Schema.Fields; len(fields) != 4 || fields[2].ID != 4 || fields[3].ID != 3 {
			t.Errorf("after %s the columns are %#v", line, fields)
		}
	}
}

func TestAFieldFromAPrivateLakeGetsAFreeID(t *testing.T) {
	s := newScript(t)
	s.run(twoBranches)
	l := read.TreeOf(s.lake).Lake
	ctx, private, err := l.Private(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	defer private.Close(nil) // the files have an id that is taken, so the commit must not name them
	fork, entry := must(private.NewBranch(ctx)), must(meta.Query(ctx, l, must(l.Table(ctx, "t")).Entry))
	must(0, fork.Update(ctx, func(tx *meta.Tx) error {
		_, err := private.Fork(tx, entry, entry.Head)
		return err
	}))
	must(write.Upsert{Inputs: writetest.JSON(`{"id":3,"p":"p"}`)}.Run(ctx, must(fork.Table(ctx, "t")), write.Options{MergeSchema: true}))
	s.run(`c upsert t schema=merge {id:2,q:"q"}`)

	base := meta.Point{Tables: []meta.TableAt{{Origin: entry.Origin, ID: entry.ID, Name: "t"}}}
	source := merge.Snapshot{Lake: fork, Point: must(meta.Query(ctx, fork, branch.Now))}
	must(merge.Apply{Base: merge.Snapshot{Lake: l, Point: base}, Source: source, Operation: "test"}.Run(ctx, l, write.Options{}))
	s.run("main merge c\n" + `main has t {id:1,v:"a",p:null,q:null} {id:2,v:"a",p:null,q:"q"} {id:3,v:null,p:"p",q:null}`)
}
