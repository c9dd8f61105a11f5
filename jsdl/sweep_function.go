package jsdl

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strconv"

	"github.com/beevik/etree"

	"gridgate/soap"
)

const maxExceptions = 10_000

// plainNumber is short enough for exact arithmetic to be cheap.
var plainNumber = regexp.MustCompile(`^[+-]?\d{0,30}(?:\.(\d{0,30}))?(?:[eE]([+-]?\d{1,2}))?$`)

// function reads Values or a loop. It leaves the words to the caller.
func (r *reader) function(e *etree.Element, textOf func(*etree.Element) string) (a Assignment) {
	item := "Exception"
	if e.Tag == "Values" {
		item = "Value"
	}
	for child := range e.ChildElementsSeq() {
		if child.Tag != item {
			r.fail(child, "does not belong in %s", e.Tag)
		} else if item == "Value" {
			a.Values = append(a.Values, textOf(child))
		}
	}
	if item == "Exception" {
		return r.loop(e)
	}
	if len(a.Values) == 0 {
		r.fail(e, "has no Value")
	}
	return a
}

// exact reads a number, with the decimals that it is written to.
func (r *reader) exact(loop *etree.Element, what, text string) (value *big.Rat, decimals int) {
	m, valid := plainNumber.FindStringSubmatch(text), false
	if m != nil {
		value, valid = new(big.Rat).SetString(text)
	}
	switch {
	case !valid:
		r.fail(loop, "needs a number for %s, and has %.40q", what, text)
		return big.NewRat(1, 1), 0
	case loop.Tag != "LoopInteger":
		exponent, _ := strconv.Atoi(m[2]) // 0 if there is none
		return value, max(len(m[1])-exponent, 0)
	case !value.IsInt():
		r.fail(loop, "needs a whole number for %s, and has %s", what, text)
	}
	return value, 0
}

func tenTo(power int) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(power)), nil))
}

// loop counts exactly, so that 0 to 0.3 by 0.1 includes its end.
func (r *reader) loop(e *etree.Element) (a Assignment) {
	start, startDecimals := r.exact(e, "start", attribute(e, "start"))
	end, _ := r.exact(e, "end", attribute(e, "end"))
	step, stepDecimals := r.exact(e, "step", cmp.Or(attribute(e, "step"), map[string]string{"LoopInteger": "1"}[e.Tag]))
	exceptions := e.SelectElements("Exception")
	if step.Sign() == 0 || len(exceptions) > maxExceptions {
		r.fail(e, "needs a step other than 0, and at most %d Exceptions", maxExceptions)
	}
	if r.err != nil {
		return a
	}
	stepsTo := func(value *big.Rat) *big.Rat { return new(big.Rat).Quo(new(big.Rat).Sub(value, start), step) }
	whole := func(value *big.Rat) int64 {
		floor := new(big.Int).Div(value.Num(), value.Denom())
		if floor.BitLen() > 62 {
			r.fail(e, "has numbers of more than 18 digits, or as many values")
		}
		return floor.Int64()
	}
	a.Decimals = max(startDecimals, stepDecimals)
	a.Start, a.Step = whole(new(big.Rat).Mul(start, tenTo(a.Decimals))), whole(new(big.Rat).Mul(step, tenTo(a.Decimals)))
	last := stepsTo(end)
	for _, exception := range exceptions {
		value, _ := r.exact(e, "an Exception", soap.Text(exception))
		if steps := stepsTo(value); steps.IsInt() && steps.Sign() >= 0 && steps.Cmp(last) <= 0 {
			a.Skipped = append(a.Skipped, whole(steps))
		}
	}
	slices.Sort(a.Skipped)
	a.Skipped = slices.Compact(a.Skipped)
	if a.Count = whole(last) + 1 - int64(len(a.Skipped)); a.Count <= 0 {
		r.fail(e, "has no values: its step leads away from its end, or each is an Exception")
	}
	return a
}

func (a *Assignment) writeLoop(parent *etree.Element) {
	number := func(units int64) string {
		return new(big.Rat).Quo(big.NewRat(units, 1), tenTo(a.Decimals)).FloatString(a.Decimals)
	}
	e, last := functions.Add(parent, "LoopInteger"), a.Count-1
	if a.Decimals > 0 {
		e.Tag = "LoopDouble"
	}
	for _, skipped := range a.Skipped {
		if skipped <= last {
			functions.AddText(e, "Exception", number(a.Start+skipped*a.Step))
			last++
		}
	}
	e.CreateAttr("start", number(a.Start))
	e.CreateAttr("end", number(a.Start+last*a.Step))
	if last == 0 && a.Step == 0 {
		e.CreateAttr("step", number(1))
	} else {
		e.CreateAttr("step", number(a.Step))
	}
}
