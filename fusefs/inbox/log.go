package inbox

import (
	"os"

	"lakefs-mount/versions"
)

// OpenLog opens the log in a lake's folder for appending. It quotes refused values, so it is for the lake's writers only.
func OpenLog(lakeDir string) (*os.File, error) {
	root, err := os.OpenRoot(lakeDir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	lake := disk{root}
	lake.shutOutReaders(versions.LogFile)
	return lake.openFile(versions.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND)
}
