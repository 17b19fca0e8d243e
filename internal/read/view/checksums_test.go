package view

import (
	"os"
	"path/filepath"
	"testing"

	"lakefs-mount/parquetio"
)

func TestAFileThatIsCutShortUnderItsMappingIsAnError(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "empty"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	region := &parquetio.ChecksumRange{Offset: 4, Size: 1 << 20}
	if err := verifyRanges(file, []*parquetio.ChecksumRange{region}); err == nil || region.IsVerified() {
		t.Errorf("verifying gives %v", err)
	}
}
