package translators

import (
	"fmt"
	"strings"

	"gridgate/arc/adl"
	"gridgate/federation/job"
)

const (
	// ARC's priority is from 1 to 100, and this where a job gives none.
	arcUsualPriority = 50
	// wishVariable starts the name of a variable that carries a wish through ARC's client, which drops all
	// that it does not know.
	wishVariable = "GRIDGATE_WISH_"
)

func readARCWishes(d *adl.Description, spec *job.Spec) error {
	if d.Priority > 2*arcUsualPriority {
		return job.Errorf(job.Invalid, "priority is %d, and must be from 1 to %d", d.Priority, 2*arcUsualPriority)
	} else if d.Priority > 0 {
		spec.Wishes.Priority = int(d.Priority) - arcUsualPriority
	}
	wishes := d.Wishes
	for _, v := range d.Environment {
		if name, carriesWish := strings.CutPrefix(v.Name, wishVariable); carriesWish {
			wishes = append(wishes, [2]string{name, v.Value})
			delete(spec.Environment, v.Name)
		}
	}
	if len(spec.Environment) == 0 {
		spec.Environment = nil
	}
	var reader wishReader
	for _, wish := range wishes {
		if err := reader.set(&spec.Wishes, wish[0], wish[1]); err != nil {
			return err
		}
	}
	return nil
}

// writeARCWishes uses ARC's own priority where that can say ours.
func writeARCWishes(wishes job.Wishes, d *adl.Description) (warnings []string) {
	if own := wishes.Priority + arcUsualPriority; wishes.Priority != 0 && own >= 1 && own <= 2*arcUsualPriority {
		d.Priority, wishes.Priority = int64(own), 0
	}
	d.Wishes = wishes.Texts()
	return wishWarning("ARC", d.Wishes)
}

// clampPriority is for xRSL, where the attribute of that name is ARC's.
func clampPriority(priority int, d *adl.Description) (warnings []string) {
	for i, wish := range d.Wishes {
		if wish[0] == "Priority" {
			d.Wishes = append(d.Wishes[:i], d.Wishes[i+1:]...)
			d.Priority = int64(min(max(priority+arcUsualPriority, 1), 2*arcUsualPriority))
			return []string{fmt.Sprintf("xRSL cannot say the priority %d, so it becomes %d", priority, d.Priority-arcUsualPriority)}
		}
	}
	return nil
}
