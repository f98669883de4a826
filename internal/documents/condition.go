package documents

import (
	"slices"
	"strconv"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const maxIfMatchBytes = 1024

// condition is a write's If-Match or If-None-Match.
type condition struct {
	mustExist, mustBeAbsent bool
	tags                    []string // if any, the revision must be one of them
}

func parseCondition(ifMatch, ifNoneMatch string) (condition, error) {
	if len(ifMatch) > maxIfMatchBytes {
		return condition{}, invalid("If-Match is %d bytes long; the limit is %d", len(ifMatch), maxIfMatchBytes)
	}
	switch {
	case ifNoneMatch != "" && strings.TrimSpace(ifNoneMatch) != "*":
		return condition{}, invalid("If-None-Match on a write must be *, which creates only; it is %s", quote(ifNoneMatch))
	case ifNoneMatch != "" && ifMatch != "":
		return condition{}, invalid("If-Match and If-None-Match: * cannot both hold; send one of them")
	case ifMatch == "":
		return condition{mustBeAbsent: ifNoneMatch != ""}, nil
	case strings.TrimSpace(ifMatch) == "*":
		return condition{mustExist: true}, nil
	}
	c := condition{mustExist: true}
	for item := range strings.SplitSeq(ifMatch, ",") {
		item = strings.TrimSpace(item)
		tag := strings.Trim(item, `"`)
		switch {
		case item == "":
		case item == `"`+tag+`"` && !strings.Contains(tag, `"`), strings.Trim(item, digits) == "":
			c.tags = append(c.tags, tag)
		case strings.HasPrefix(item, `W/"`):
			c.tags = append(c.tags, item) // a weak tag is valid, and matches nothing
		default:
			return condition{}, malformedIfMatch(ifMatch)
		}
	}
	if len(c.tags) == 0 {
		return condition{}, malformedIfMatch(ifMatch)
	}
	return c, nil
}

func malformedIfMatch(text string) error {
	return invalid(`If-Match %s is malformed; send a revision such as "3", a list of them, or *`, quote(text))
}

func (c condition) check(current *wire.Revision) error {
	switch {
	case current == nil && c.mustExist:
		return fence.Errorf(fence.PreconditionFailed, "If-Match was sent, but the document does not exist. To create it, send If-None-Match: * instead.")
	case current == nil:
		return nil
	case c.mustBeAbsent:
		return fence.Errorf(fence.PreconditionFailed, "If-None-Match: * was sent, but the document exists, at revision %d.", current.Revision)
	case c.tags != nil && !slices.Contains(c.tags, strconv.FormatInt(current.Revision, 10)):
		return fence.Errorf(fence.PreconditionFailed, "The document is at revision %d, and If-Match names %s. Read it again before you decide what to write.",
			current.Revision, quote(strings.Join(c.tags, ", ")))
	}
	return nil
}
