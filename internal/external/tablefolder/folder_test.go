package tablefolder

import (
	"fmt"
	"net/url"
	"os"
	"testing"
)

func at(t testing.TB, location string) Folder {
	folder, err := At(location, nil)
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestANameStaysOnItsTablesBackend(t *testing.T) {
	for _, c := range []struct{ table, name, want string }{
		{"/t", "a/../b", "/t/b"},
		{"/t", "/other/a", "/other/a"},
		{"/t", "../t2/a", "/t2/a"},
		{"/t", "s3://bucket/a", "/t/s3:/bucket/a"},
		{"/", "a", "/a"},
		{"s3://bucket/t/", ".", "s3://bucket/t"},
		{"s3://bucket/t", "/etc/passwd", "s3://bucket/etc/passwd"},
		{"s3://bucket/t", "../../a", "s3://bucket/a"},
		{"s3://bucket/t", "s3://other/a b", "s3://other/a b"},
		{"s3://bucket/t", "file:///a", "s3://bucket/t/file:/a"},
		{"s3://bucket", ".", "s3://bucket"},
		{"hdfs://nn/t", "/other/a", "hdfs://nn/other/a"},
		{"hdfs://nn/t", "hdfs://nn/other/a", "hdfs://nn/other/a"},
	} {
		folder := at(t, c.table)
		if store, name := folder.locate(c.name); folder.Path(c.name) != c.want || store.Locate(name) != c.want {
			t.Errorf("%s in %s has the path %s, and is read from %s", c.name, c.table, folder.Path(c.name), store.Locate(name))
		}
	}
	for table, reachable := range map[string]map[string]string{
		"/t":            {"file:///a": "/a"},
		"s3://bucket/t": {"s3a://other/a": "s3://other/a"},
		"hdfs://nn/t":   {"hdfs:/a": "hdfs://nn/a", "hdfs://nn:8020/a": "hdfs://nn/a"},
	} {
		for _, text := range []string{"file:///a", "file://host/a", "s3a://other/a", "s3://user@other/a", "gs://other/a", "hdfs:/a", "hdfs://nn:8020/a", "hdfs://nn:22/a"} {
			file, _ := url.Parse(text)
			if path, ok := at(t, table).PathOf(file); ok != (reachable[text] != "") || ok && path != reachable[text] {
				t.Errorf("%s in %s gives %s, %v", text, table, path, ok)
			}
		}
	}
}

func BenchmarkStatAll(b *testing.B) {
	folder, names := at(b, b.TempDir()), make([]string, 1000)
	for i := range names {
		names[i] = fmt.Sprintf("part-%05d-0c1f6f7e-3d52-4b0e-9a77-5d1c2b8e4f10-c000.snappy.parquet", i)
		if err := os.WriteFile(folder.Path(names[i]), nil, 0o666); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		if err := folder.StatAll(b.Context(), names, func(_ int, _ Info, err error) error { return err }); err != nil {
			b.Fatal(err)
		}
	}
}
