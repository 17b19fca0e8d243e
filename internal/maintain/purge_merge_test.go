package maintain_test

import (
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

// merge merges a branch into main, and fails the test on a conflict.
func (l tables) merge(source string, options write.Options) merge.Result {
	l.t.Helper()
	result, err := merge.Merge{Source: source}.Run(l.t.Context(), l.Lake, options)
	if err != nil {
		l.t.Fatalf("merging %s: %v", source, err)
	}
	return result
}

func TestNoMergeBringsAPurgedRowBack(t *testing.T) {
	t.Parallel()
	for _, key := range [][]string{byID, nil} {
		for _, from := range []string{"t", "b:t"} {
			l := newTables(t, "id int, v string", key, row(0, "v", "kept"), row(1, "v", secret))
			add := func(address string, rows ...string) { l.do(address, write.Append{Inputs: lines(rows...)}) }
			l.branch("b", "")
			add("b:t", row(2, "v", secret), row(3, "v", "merged"))
			add("t", row(4, "v", "of main"), row(5, "v", secret))
			l.merge("b", write.Options{})
			add("b:t", row(6, "v", secret), row(7, "v", "later"))
			l.do("b:t", compactAll)
			l.vacuum() // of the older versions, only the merge base is left
			l.purge(from, "v")
			l.expectErased()
			if r := l.merge("b", write.Options{}).Tables[0]; r.Inserted != 1 || r.Updated+r.Deleted != 0 {
				t.Errorf("the merge gives %+v", r)
			}
			l.expect("t/latest", row(0, "v", "kept"), row(3, "v", "merged"), row(4, "v", "of main"), row(7, "v", "later"))
			l.expectErased()
		}
	}
}

func TestAPurgeAloneLeavesNothingToMerge(t *testing.T) {
	t.Parallel()
	l := newTables(t, "id int, v string", byID, row(0, "v", "kept"), row(1, "v", secret))
	l.branch("idle", "")
	l.branch("dropping", "")
	l.drop("dropping:t")
	l.purge("idle:t", "v")
	if r := l.merge("idle", write.Options{}); !r.Unchanged {
		t.Errorf("the merge gives %+v", r)
	}
	if r := l.merge("dropping", write.Options{}); r.Tables[0].Operation != lake.OpDrop {
		t.Errorf("the merge of a drop gives %+v", r)
	}
}

func TestAPurgeErasesTheMessagesOfMergesAndLakeTagsInAllTheirTables(t *testing.T) {
	t.Parallel()
	l := newTables(t, "id int, v string", byID, row(0, "v", "kept"))
	must(write.Create{Inputs: csvRows(0, 1, 1, 0)}.Run(t.Context(), l.Lake, "other", write.Options{}))
	l.branch("b", "")
	l.do("b:t", upsert(row(1, "v", secret)))
	l.do("b:other", write.Append{Inputs: csvRows(1, 2, 1, 0)})
	l.merge("b", write.Options{Message: "add " + secret, User: secret, TxnID: "merge"})
	must(branch.Tag{Name: "checked", When: lake.Latest}.Run(t.Context(), l.Lake, write.Options{Message: "with " + secret}))
	l.branch("later", "")
	l.purge("t", "v")
	l.expectErased()
	if r := l.merge("b", write.Options{TxnID: "merge"}); !r.Repeated || r.Tables[0].Message != "add (purged)" {
		t.Errorf("the merge's repeat gives %+v", r)
	}
}
