package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Memory returns the limit that the kernel enforces on a running container, and the most that it has used, in bytes.
func Memory(containerID string) (limit, peak int64, err error) {
	for root, files := range map[string][2]string{
		"/sys/fs/cgroup/memory": {"memory.limit_in_bytes", "memory.max_usage_in_bytes"}, // version 1
		"/sys/fs/cgroup":        {"memory.max", "memory.peak"},
	} {
		var cgroup string
		_ = filepath.WalkDir(root, func(dir string, _ fs.DirEntry, _ error) error { // the other version's root may be missing
			if _, err := os.Stat(filepath.Join(dir, files[0])); err == nil && filepath.Base(dir) == containerID {
				cgroup = dir
			}
			return nil
		})
		if cgroup != "" {
			limit, limitErr := readNumber(filepath.Join(cgroup, files[0]))
			peak, peakErr := readNumber(filepath.Join(cgroup, files[1]))
			return limit, peak, errors.Join(limitErr, peakErr)
		}
	}
	return 0, 0, fmt.Errorf("the container %q has no memory cgroup", containerID)
}

func readNumber(file string) (int64, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
}
