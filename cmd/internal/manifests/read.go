// Package manifests reads users' files as kubectl does, and remembers the line of
// every field so that a message can point at it.
package manifests

import (
	"bytes"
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

func readFile(stdin io.Reader, path string) ([]Document, error) {
	content, err := ReadBytes(stdin, path)
	if err != nil {
		return nil, err
	}
	return Parse(displayName(path), content)
}

func displayName(path string) string {
	if path == Stdin {
		return "<stdin>"
	}
	return path
}

// ReadBytes returns what a file holds, unless that is past the limit. With a nil stdin, Stdin is a name like any other.
func ReadBytes(stdin io.Reader, path string) (content []byte, err error) {
	if path == Stdin && stdin != nil {
		content, err = readBounded(stdin)
	} else if file, openErr := os.Open(path); openErr != nil {
		err = openErr
	} else {
		content, err = readBounded(file)
		_ = file.Close() // it was only read
	}
	if failure := new(fs.PathError); errors.As(err, &failure) {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", displayName(path), err)
	}
	return content, nil
}

// ReadSettings is ReadBytes for YAML or JSON that holds no objects, such as a chart's values
// or a kubeconfig. What it returns is cheap to parse.
func ReadSettings(stdin io.Reader, path string) ([]byte, error) {
	content, err := ReadBytes(stdin, path)
	if err != nil {
		return nil, err
	}
	if problem := checkSettings(bytes.NewReader(content)); problem != nil {
		return nil, problem.in(displayName(path))
	}
	return content, nil
}

// SyntaxError returns the line and the cause of a mistake in YAML that another parser has refused, or nil.
func SyntaxError(path string, content []byte) error {
	text, problem := decodeText(content)
	if problem == nil {
		_, problem = parseText(text)
	}
	if problem != nil {
		return problem.in(displayName(path))
	}
	return nil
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
		return nil, problem.in(file)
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
