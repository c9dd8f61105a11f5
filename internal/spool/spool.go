// Package spool collects a long text in memory without ever copying it to make room.
package spool

import (
	"bytes"
	"io"
)

const pieceBytes = 256 << 10

// usualBytes holds most replies without growing.
const usualBytes = 1 << 10

// Spool is a buffer in pieces. Its writes never fail.
type Spool struct {
	full []*bytes.Buffer
	open *bytes.Buffer
	// before counts the bytes in full.
	before int
}

func (s *Spool) piece() *bytes.Buffer {
	if s.open == nil {
		s.open = bytes.NewBuffer(make([]byte, 0, usualBytes))
	} else if s.open.Len() >= pieceBytes-pieceBytes/16 { // short of where it would double
		s.before += s.open.Len()
		s.full, s.open = append(s.full, s.open), bytes.NewBuffer(make([]byte, 0, pieceBytes))
	}
	return s.open
}

func (s *Spool) Write(p []byte) (int, error) { return s.piece().Write(p) }

// WriteString implements io.StringWriter.
func (s *Spool) WriteString(text string) (int, error) { return s.piece().WriteString(text) }

// WriteByte implements io.ByteWriter.
func (s *Spool) WriteByte(b byte) error { return s.piece().WriteByte(b) }

// Len counts what has been written.
func (s *Spool) Len() int {
	open := s.piece()
	return s.before + open.Len()
}

// WriteTo sends it all, once.
func (s *Spool) WriteTo(w io.Writer) (sent int64, err error) {
	last := s.piece()
	for _, piece := range append(s.full, last) {
		n, err := piece.WriteTo(w)
		if sent += n; err != nil {
			return sent, err
		}
	}
	return sent, nil
}
