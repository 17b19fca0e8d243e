package spelling

// scanner consumes a text from left to right.
type scanner struct{ rest []byte }

func isDigit(c byte) bool { return c-'0' <= 9 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func (s *scanner) peek() byte {
	if len(s.rest) == 0 {
		return 0
	}
	return s.rest[0]
}

// take consumes and returns the first of the texts that comes next, or returns "".
func (s *scanner) take(texts ...string) string {
	for _, text := range texts {
		if len(s.rest) >= len(text) && string(s.rest[:len(text)]) == text {
			s.rest = s.rest[len(text):]
			return text
		}
	}
	return ""
}

func (s *scanner) span(limit int, belongs func(byte) bool) []byte {
	taken := leading(s.rest[:min(limit, len(s.rest))], belongs)
	s.rest = s.rest[len(taken):]
	return taken
}

func (s *scanner) digits() []byte { return s.span(len(s.rest), isDigit) }

// number reads up to limit digits, and returns how many there were.
func (s *scanner) number(limit int) (n, length int) {
	digits := s.span(limit, isDigit)
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n, len(digits)
}

func (s *scanner) spaces() (found bool) {
	for s.take(" ", "\u00a0", "\u202f") != "" {
		found = true
	}
	return found
}

func leading(text []byte, test func(byte) bool) []byte {
	n := 0
	for n < len(text) && test(text[n]) {
		n++
	}
	return text[:n]
}

func allDigits(text []byte) bool { return len(text) > 0 && len(leading(text, isDigit)) == len(text) }
