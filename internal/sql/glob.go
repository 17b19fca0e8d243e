package sql

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// expand returns the paths that a pattern matches, where ** stands for any number of folders. A path that exists is taken literally.
func expand(pattern string) ([]string, error) {
	if rest, isInHome := strings.CutPrefix(pattern, "~/"); isInHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		pattern = filepath.Join(home, rest)
	}
	pattern = strings.TrimPrefix(pattern, "file://")
	if _, err := os.Stat(pattern); err == nil || !strings.ContainsAny(pattern, "*?[") || strings.Contains(pattern, "://") {
		return []string{pattern}, nil
	}
	paths, err := matches(pattern)
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("no file matches %s; correct the pattern", pattern)
	}
	slices.Sort(paths)
	return paths, err
}

func matches(pattern string) (files []string, err error) {
	start, rest, isDeep := strings.Cut(strings.ReplaceAll(pattern, "[!", "[^"), "**")
	if isDeep {
		start = filepath.Clean(start)
	}
	roots, err := filepath.Glob(start)
	if err != nil {
		return nil, err
	}
	if !isDeep {
		return slices.DeleteFunc(roots, isFolder), nil
	}
	if !strings.HasPrefix(rest, "/") {
		rest = "/*" + rest
	}
	depth := strings.Count(rest, "/")
	for _, root := range roots {
		err := filepath.WalkDir(root+"/", func(path string, _ fs.DirEntry, err error) error {
			names := strings.Split(path, "/")
			if isMatch, _ := filepath.Match(rest[1:], strings.Join(names[max(0, len(names)-depth):], "/")); isMatch && !isFolder(path) {
				files = append(files, path)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
