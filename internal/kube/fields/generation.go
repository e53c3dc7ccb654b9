package fields

import "strconv"

// Generation reads a generation, which a few kinds write as text.
func Generation(value any) (int64, bool) {
	if text, ok := value.(string); ok {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil
	}
	n, ok := value.(int64)
	return n, ok
}
