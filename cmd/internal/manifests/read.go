// Package manifests reads users' files as kubectl does, and remembers the line of
// every field so that a message can point at it.
package manifests

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Read returns the objects in files, in directories (not below them), and in stdin.
func Read(stdin io.Reader, paths ...string) ([]Document, error) {
	var all []Document
	for _, path := range paths {
		files, err := expand(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			documents, err := readFile(stdin, file)
			if err != nil {
				return nil, err
			}
			all = append(all, documents...)
		}
	}
	return all, nil
}

func expand(path string) ([]string, error) {
	if strings.Contains(path, "://") {
		return nil, errors.New("URLs are not fetched; pipe the download to -f -")
	}
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s: the directory has no .yaml, .yml or .json file", path)
	}
	return files, nil
}

func readFile(stdin io.Reader, file string) (_ []Document, err error) {
	var content []byte
	if file == Stdin {
		file = "<stdin>"
		content, err = io.ReadAll(stdin)
	} else {
		content, err = os.ReadFile(file)
	}
	if failure := new(fs.PathError); errors.As(err, &failure) {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return Parse(file, content)
}

// Parse returns the objects in one file's content, with Lists flattened.
func Parse(file string, content []byte) ([]Document, error) {
	text, problem := decodeText(content)
	var values []value
	if problem == nil {
		values, problem = parseText(text)
	}
	for i := 0; problem == nil && i < len(values); i++ {
		problem = checkKeys(values[i].node)
	}
	if problem != nil {
		return nil, fmt.Errorf("%s:%d: %s", file, problem.line, problem.cause)
	}
	var documents []Document
	for _, v := range values {
		found, err := flatten(file, v)
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}
