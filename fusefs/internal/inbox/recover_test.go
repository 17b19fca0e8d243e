package inbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/lake"
	"lakefs-mount/versions"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openInbox(t *testing.T, l *versions.Lake) *Inbox {
	b, err := Open(l, func(text string) { t.Log(text) })
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

func newTable(t *testing.T) (*versions.Lake, *versions.Table) {
	l, err := versions.OpenOrNew(t.TempDir())
	check(t, err)
	_, err = l.Create(t.Context(), "t", oneRow(), versions.CreateOptions{})
	check(t, err)
	table, err := l.Table(t.Context(), "t")
	check(t, err)
	return l, table
}

func oneRow() []versions.Input {
	return []versions.Input{{Path: "row.csv", Reader: strings.NewReader("id\n0\n")}}
}

// filesOnDisk lists every file that the inbox keeps, without the folder of its table.
func filesOnDisk(t *testing.T, l *versions.Lake, table *versions.Table) (names []string) {
	check(t, fs.WalkDir(os.DirFS(filepath.Join(l.Dir(), lake.InboxFolder)), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			names = append(names, strings.TrimPrefix(name, table.ID()+"/"))
		}
		return err
	}))
	return names
}

// A move into append/ is stopped after each of its steps, and the next mount must leave the input in exactly one place.
func TestAMoveThatIsCutShortCommitsOnceOrNotAtAll(t *testing.T) {
	staged := []string{"staging/job/a.csv", "staging/job/b.csv"}
	rejected := []string{"rejected/job/a.csv", "rejected/job/b.csv", "rejected/job.error"}
	for name, crash := range map[string]struct {
		steps       int
		restage     bool
		rows        int64
		filesOnDisk []string
	}{
		"with a note":                 {1, false, 3, staged},
		"with the input":              {2, false, 3, staged},
		"and its name is taken again": {2, true, 3, rejected},
		"after the commit":            {3, false, 5, nil},
		"while it is being removed":   {4, false, 5, nil},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			l, table := newTable(t)
			b, from := openInbox(t, l), Place{Table: table, Path: "staging/job"}
			check(t, b.MakeFolder(from))
			for _, name := range []string{"a.csv", "b.csv"} {
				check(t, b.disk.writeNew(from.Child(name).location(), []byte("id\n1\n")))
			}
			var s *submission
			for _, step := range []func() error{
				func() (err error) {
					s, err = b.newSubmission(ctx, caller.Caller{}, Place{Table: table, Path: "append/job"}, from.location())
					return err
				},
				func() error { return s.take(from, nil) },
				func() error { _, err := s.write(ctx, caller.Caller{}); return err },
				func() error {
					return errors.Join(b.disk.Remove(s.location(lake.NoteName)), b.disk.Remove(s.input()+"/a.csv"))
				},
			}[:crash.steps] {
				check(t, step())
			}
			check(t, s.lock.Close())
			for range 2 { // the history goes on
				_, err := table.Append(ctx, oneRow(), versions.WriteOptions{})
				check(t, err)
			}
			if crash.restage {
				check(t, b.MakeFolder(from))
			}

			check(t, openInbox(t, l).Recover(ctx))
			info, err := table.Info(ctx)
			check(t, err)
			if files := filesOnDisk(t, l, table); info.Rows != crash.rows || !slices.Equal(files, crash.filesOnDisk) {
				t.Errorf("the table has %d rows, and the inbox has %q", info.Rows, files)
			}
		})
	}
}

func TestASubmissionThatCannotBeReadIsKept(t *testing.T) {
	l, table := newTable(t)
	b := openInbox(t, l)
	s, err := b.newSubmission(t.Context(), caller.Caller{}, Place{Table: table, Path: "append/a.csv"}, "")
	check(t, err)
	check(t, errors.Join(b.disk.writeNew(s.input(), []byte("id\n1\n")), b.disk.WriteFile(s.location(lake.NoteName), []byte("{"), 0o666), s.lock.Close()))
	if err := b.Recover(t.Context()); err == nil || !strings.Contains(err.Error(), s.id) || !b.disk.has(s.input()) {
		t.Errorf("recovery gives %v, and leaves %q", err, filesOnDisk(t, l, table))
	}
}

func TestASubmissionFollowsItsTableAndNotItsName(t *testing.T) {
	l, table := newTable(t)
	b := openInbox(t, l)
	s, err := b.newSubmission(t.Context(), caller.Caller{}, Place{Table: table, Path: "append/a.csv"}, "")
	check(t, err)
	check(t, errors.Join(b.disk.writeNew(s.input(), []byte("id\n1\n")), s.lock.Close()))
	_, dropErr := l.Drop(t.Context(), "t", versions.DropOptions{})
	_, err = l.Create(t.Context(), "t", oneRow(), versions.CreateOptions{})
	check(t, errors.Join(dropErr, err))
	if err := b.Recover(t.Context()); err == nil || !strings.Contains(err.Error(), "undrop") || !b.disk.has(s.input()) {
		t.Errorf("with another table of its name, recovery gives %v", err)
	}
	_, err = l.Undrop(t.Context(), "t", versions.UndropOptions{As: "old"})
	check(t, errors.Join(err, b.Recover(t.Context())))
	if files := filesOnDisk(t, l, table); !slices.Equal(files, []string{"rejected/a.csv", "rejected/a.csv.error"}) {
		t.Errorf("the inbox has %q", files)
	}
}

// A mount of main recovers what a dead mount has left on a branch, and so never lets a committed input be written twice.
func TestASubmissionIsRecoveredOnItsBranch(t *testing.T) {
	ctx := t.Context()
	l, _ := newTable(t)
	_, err := l.CreateBranch(ctx, "b", versions.BranchOptions{})
	check(t, err)
	branch, err := l.Branch(ctx, "b")
	check(t, err)
	table, err := branch.Table(ctx, "t")
	check(t, err)
	dead := openInbox(t, branch)
	for name, commits := range map[string]bool{"committed.csv": true, "waiting.csv": false} {
		s, err := dead.newSubmission(ctx, caller.Caller{}, Place{Table: table, Path: "append/" + name}, "")
		check(t, err)
		check(t, dead.disk.writeNew(s.input(), []byte("id\n1\n")))
		if commits {
			_, err = s.write(ctx, caller.Caller{})
		}
		check(t, errors.Join(err, s.lock.Close()))
	}
	_, err = l.DeleteBranch(ctx, "b", true)
	check(t, err)
	if err := openInbox(t, l).Recover(ctx); err == nil || !strings.Contains(err.Error(), "branch deleted") {
		t.Errorf("while the branch is deleted, recovery gives %v", err)
	}
	_, err = l.UndeleteBranch(ctx, "b", "c")
	check(t, errors.Join(err, openInbox(t, l).Recover(ctx)))
	if files := filesOnDisk(t, l, table); !slices.Equal(files, []string{"rejected/waiting.csv", "rejected/waiting.csv.error"}) {
		t.Errorf("the inbox has %q", files)
	}
}

func TestAWriterOfTheGroupCannotPassForAnother(t *testing.T) {
	owner, other := caller.Caller{User: uint32(os.Getuid())}, caller.Caller{User: uint32(os.Getuid()) + 54321}
	if got := userOf(owner, "Ada"); got != "Ada" {
		t.Errorf("the owner's author is recorded as %q", got)
	}
	if got, want := userOf(other, "Ada"), "Ada ("+other.Name()+")"; got != want {
		t.Errorf("another writer's author is recorded as %q, want %q", got, want)
	}
}
