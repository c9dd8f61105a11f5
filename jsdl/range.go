package jsdl

import (
	"math"
	"strconv"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// Range is a union of intervals. An empty one means that nothing was asked.
type Range []interval

type interval struct{ low, high bound }

// bound is infinite where an interval has no such end.
type bound struct {
	value     float64
	exclusive bool
}

// most is the greatest amount that a range yields, so that a sum of two cannot overflow.
const most = 1 << 61

// Exactly is the range that holds only n.
func Exactly(n int64) Range { return Range{{bound{value: float64(n)}, bound{value: float64(n)}}} }

// AtLeast is the range that holds n and all above it.
func AtLeast(n int64) Range { return Range{{bound{value: float64(n)}, bound{value: math.Inf(1)}}} }

// Least finds the least whole number in the range that is not below floor.
func (r Range) Least(floor int64) (least int64, found bool) {
	for _, part := range r {
		first, last := part.whole()
		if first = max(first, float64(floor)); first <= min(last, most) && (!found || int64(first) < least) {
			least, found = int64(first), true
		}
	}
	return least, found
}

// Greatest finds the greatest whole number in the range, which has none if it has no upper end.
func (r Range) Greatest() (greatest int64, found bool) {
	for _, part := range r {
		switch first, last := part.whole(); {
		case last > most:
			return 0, false
		case max(first, 0) <= last:
			greatest, found = max(greatest, int64(last)), true
		}
	}
	return greatest, found
}

// whole narrows the interval to whole numbers.
func (i interval) whole() (first, last float64) {
	first, last = math.Ceil(i.low.value), math.Floor(i.high.value)
	if i.low.exclusive && first == i.low.value {
		first++
	}
	if i.high.exclusive && last == i.high.value {
		last--
	}
	return first, last
}

func (r *reader) rangeOf(e *etree.Element) Range {
	below, above := bound{value: math.Inf(-1)}, bound{value: math.Inf(1)}
	var union Range
	exact := func(e *etree.Element) {
		if r.text(e) != "" {
			value, epsilon := r.number(e, r.text(e)), 0.0
			if text := attribute(e, "epsilon"); text != "" {
				epsilon = math.Abs(r.number(e, text))
			}
			union = append(union, interval{bound{value: value - epsilon}, bound{value: value + epsilon}})
		}
	}
	add := func(low, high *etree.Element) {
		if part := (interval{r.bound(low, below), r.bound(high, above)}); part != (interval{below, above}) {
			union = append(union, part)
		}
	}
	// The schema has no place for a bare number, but it can mean only one thing.
	if e != nil && len(e.ChildElements()) == 0 {
		exact(e)
	}
	for _, part := range r.all(e, "UpperBoundedRange") {
		add(nil, part)
	}
	for _, part := range r.all(e, "LowerBoundedRange") {
		add(part, nil)
	}
	for _, part := range r.all(e, "Exact") {
		exact(part)
	}
	for _, part := range r.all(e, "Range") {
		add(r.one(part, "LowerBound"), r.one(part, "UpperBound"))
	}
	return union
}

func (r *reader) bound(e *etree.Element, absent bound) bound {
	if r.text(e) == "" {
		return absent
	}
	return bound{r.number(e, r.text(e)), soap.True(attribute(e, "exclusiveBound"))}
}

// writeRange keeps the schema's order for the ranges that Exactly and AtLeast make, and for any that was read
// from a valid document.
func writeRange(parent *etree.Element, tag string, union Range) {
	if len(union) == 0 {
		return
	}
	e := Namespace.Add(parent, tag)
	for _, part := range union {
		switch {
		case math.IsInf(part.low.value, -1):
			writeBound(e, "UpperBoundedRange", part.high)
		case math.IsInf(part.high.value, 1):
			writeBound(e, "LowerBoundedRange", part.low)
		case part.low == part.high && !part.low.exclusive:
			writeBound(e, "Exact", part.low)
		default:
			both := Namespace.Add(e, "Range")
			writeBound(both, "LowerBound", part.low)
			writeBound(both, "UpperBound", part.high)
		}
	}
}

func writeBound(parent *etree.Element, tag string, end bound) {
	e := Namespace.AddText(parent, tag, strconv.FormatFloat(end.value, 'f', -1, 64))
	if end.exclusive {
		e.CreateAttr("exclusiveBound", "true")
	}
}
