package manifests

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// flaw is what is wrong with a file, and where.
type flaw struct {
	line  int
	cause string
}

func (f *flaw) in(file string) error { return fmt.Errorf("%s:%d: %s", file, f.line, f.cause) }

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}

// Files that were concatenated have a byte-order mark each.
var plainLines = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// decodeText returns UTF-8 with no byte-order mark and with Unix line ends.
func decodeText(content []byte) (string, *flaw) {
	text := string(content)
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(content) >= 2 && order.Uint16(content) == 0xfeff {
			units := make([]uint16, len(content)/2)
			for i := range units {
				units[i] = order.Uint16(content[2*i:])
			}
			if text = string(utf16.Decode(units)); len(content)%2 != 0 {
				return "", &flaw{lineAt(text, len(text)), "the UTF-16 text ends in half a character; was UTF-8 appended to it?"}
			}
		}
	}
	text = plainLines.Replace(strings.TrimLeft(text, "\ufeff"))
	for offset, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[offset:], "\ufffd"), r == 0:
			return "", &flaw{lineAt(text, offset), "the text is neither UTF-8 nor UTF-16 with a byte-order mark; save it as UTF-8"}
		case r < ' ' && r != '\n' && r != '\t':
			return "", &flaw{lineAt(text, offset), fmt.Sprintf("the control character %U is not allowed", r)}
		}
	}
	return text, nil
}
