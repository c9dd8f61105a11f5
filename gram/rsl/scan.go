package rsl

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// endsWord lists what a bare word cannot hold, and combiners what it also cannot start with.
	endsWord  = `=!<>()"'^*$#?~`
	combiners = "+&|"
	// curlyQuotes come from word processors. Taken as letters, they would split a value without a sign.
	curlyQuotes = "“”‘’„"
)

// scanner walks a description and knows where it is.
type scanner struct {
	rest string
	at   Position
	// afterBlank is where the latest blank or comment ended.
	afterBlank Position
}

func (s *scanner) advance(n int) string {
	passed := s.rest[:n]
	s.rest = s.rest[n:]
	lastLine := passed
	if i := strings.LastIndexByte(passed, '\n'); i >= 0 {
		s.at = Position{Line: s.at.Line + int32(strings.Count(passed, "\n")), Column: 1}
		lastLine = passed[i+1:]
	}
	s.at.Column += int32(utf8.RuneCountInString(lastLine))
	return passed
}

func (s *scanner) sees(prefix string) bool { return strings.HasPrefix(s.rest, prefix) }

func (s *scanner) seesAny(chars string) bool {
	return s.rest != "" && strings.ContainsRune(chars, s.peek())
}

func (s *scanner) peek() rune {
	r, _ := utf8.DecodeRuneInString(s.rest)
	return r
}

func (s *scanner) take(prefix string) bool {
	found := s.sees(prefix)
	if found {
		s.advance(len(prefix))
	}
	return found
}

// skipBlanks passes white space and comments.
func (s *scanner) skipBlanks() error {
	for first := s.at; ; {
		s.advance(len(s.rest) - len(strings.TrimLeftFunc(s.rest, unicode.IsSpace)))
		start := s.at
		if start != first {
			s.afterBlank = start
		}
		if !s.take("(*") {
			return nil
		}
		end := strings.Index(s.rest, "*)")
		if end < 0 {
			return errorAt(start, Syntax, `this comment has no "*)" to end it`)
		}
		s.advance(end + len("*)"))
	}
}

func isWordEnd(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(endsWord, r) }

func (s *scanner) seesWord() bool {
	return s.rest != "" && !isWordEnd(s.peek()) && !s.seesAny(combiners)
}

func (s *scanner) seesQuote() bool { return s.seesAny(`"'^`) }

func (s *scanner) word() (string, error) {
	if s.seesAny(curlyQuotes) {
		return "", errorAt(s.at, Syntax, `%c is a typographic quote: use " or '`, s.peek())
	}
	end := strings.IndexFunc(s.rest, isWordEnd)
	if end < 0 {
		end = len(s.rest)
	}
	return s.advance(end), nil
}

// quoted reads a string in which a doubled delimiter stands for itself. After ^, any character delimits.
func (s *scanner) quoted() (string, error) {
	start := s.at
	s.take("^")
	_, size := utf8.DecodeRuneInString(s.rest)
	delimiter := s.advance(size)
	var text strings.Builder
	for {
		end := strings.Index(s.rest, delimiter)
		if end < 0 || delimiter == "" {
			return "", errorAt(start, Syntax, "this quoted string has no closing %s", delimiter)
		}
		text.WriteString(s.advance(end))
		s.advance(size)
		if !s.take(delimiter) {
			return text.String(), nil
		}
		text.WriteString(delimiter)
	}
}

// unexpected says what the grammar wanted here.
func (s *scanner) unexpected(wanted string) error {
	if s.rest == "" {
		return errorAt(s.at, Syntax, "expected %s, but the description ends", wanted)
	}
	return errorAt(s.at, Syntax, "expected %s, but found %q", wanted, s.peek())
}
