package job

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Money counts millionths of the site's unit. As text and in JSON it is a decimal number of units.
type Money int64

// Unit is one whole unit.
const Unit Money = 1_000_000

var decimal = regexp.MustCompile(`^(\d{0,12})(?:\.(\d{0,6})0*)?$`)

// ParseMoney reads an amount such as 12 or 0.05.
func ParseMoney(text string) (Money, error) {
	m := decimal.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil || !strings.ContainsAny(text, "0123456789") {
		return 0, fmt.Errorf("%.40q is not an amount such as 12 or 0.05, with a point and at most six decimals", text)
	}
	amount, err := strconv.ParseInt(m[1]+(m[2] + "000000")[:6], 10, 64)
	return Money(amount), err
}

func (m Money) String() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%06d", m/Unit, m%Unit), "0"), ".")
}

// MarshalText implements encoding.TextMarshaler.
func (m Money) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Money) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMoney(string(text))
	return err
}

// MarshalJSON writes a number, not a string.
func (m Money) MarshalJSON() ([]byte, error) { return m.MarshalText() }

// UnmarshalJSON takes a number or a string.
func (m *Money) UnmarshalJSON(text []byte) error {
	return m.UnmarshalText([]byte(strings.Trim(string(text), `"`)))
}
