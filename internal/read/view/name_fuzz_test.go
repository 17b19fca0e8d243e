package view

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// FuzzLabel gives the labels of two values as much room as any number of partition columns leaves.
func FuzzLabel(f *testing.F) {
	f.Add("dt", "a/b", "a%2Fb", uint8(0))
	f.Add("a=b.c", manifest.NullPartition, "%5F"+manifest.NullPartition[1:], uint8(0))
	f.Add("é", strings.Repeat("é", 200), strings.Repeat("é", 201), uint8(7))
	f.Fuzz(func(t *testing.T, column, a, b string, others uint8) {
		if !utf8.ValidString(column) || !utf8.ValidString(a) || !utf8.ValidString(b) {
			return // names and partition values are text
		}
		limit := labelBytes/(int(others)%MaxPartitionColumns+1) - 1
		got := label(column, &a, limit)
		if len(got) > limit || !utf8.ValidString(got) || strings.ContainsAny(got, "\x00\n ./\\*?[]{}'\"$") {
			t.Fatalf("%q is not safe in %d bytes of a name", got, limit)
		}
		if a != b && got == label(column, &b, limit) || got == label(column, nil, limit) {
			t.Fatalf("%q stands for two values", got)
		}
		if plain, err := url.PathUnescape(got); !strings.Contains(got, "~") && plain != column+"="+a {
			t.Fatalf("%q reads back as %q, %v", got, plain, err)
		}
	})
}

// FuzzNames reads any text as a name, and the name of any file back to its numbers.
func FuzzNames(f *testing.F) {
	shape, err := NewProjection(Table{Schema: schema.Schema{Fields: []schema.Field{{Name: "p", Type: schema.Type{Kind: schema.String}}}}, PartitionBy: []string{"p"}}, VersionFolder)
	if err != nil {
		f.Fatal(err)
	}
	f.Add("part-0000000012.p=a.0123456789abcdef1f.parquet", uint64(12), uint64(0), uint8(0))
	f.Add("part-0000002048-1024-00003.0123456789abcdef.parquet", uint64(1<<40), uint64(31), uint8(10))
	f.Fuzz(func(t *testing.T, text string, number, revision uint64, doublings uint8) {
		named, isFile := ParseFileName(text)
		block, part, isBlock := ParseChangeFileName(text)
		if isFile && (isBlock || named.Seq < 0 || named.Revised < 0 || named.After < -1) || isBlock && (part < 0 || block.First%block.Commits != 0 || block.Last() < 0) {
			t.Fatalf("%q is file %v (%t), and part %d of %v (%t)", text, named, isFile, part, block, isBlock)
		}

		file := manifest.File{Seq: int64(number % (1 << 50)), Revised: int64(revision % (1 << 50)), Partition: []*string{&text}, Rows: 1}
		name := shape.Serve(file).Name()
		if named, ok := ParseFileName(name); !ok || named != (FileReference{file.Seq, file.Revised, -1}) || len(name) > 255 {
			t.Fatalf("%q reads back as %v, %t", name, named, ok)
		}
		want := Block{Commits: min(int64(1)<<(doublings%16), maxBlockCommits)}
		want.First = file.Seq * want.Commits
		name = shape.ServeChanges(want, []manifest.Selection{manifest.Whole(file, manifest.Insert)})[0].Name()
		if block, part, ok := ParseChangeFileName(name); !ok || block != want || part != 0 || len(name) > 255 {
			t.Fatalf("%q reads back as part %d of %v, %t", name, part, block, ok)
		}
	})
}
