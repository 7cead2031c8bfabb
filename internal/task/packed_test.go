package task

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/pack"
)

type packedRecord struct {
	Meta          Meta
	Routed, Value []byte
}

func packAll(records []packedRecord) []byte {
	var p packer
	for _, r := range records {
		p.add(&r.Meta, r.Routed, r.Value)
	}
	return p.Data
}

// unpackAll stops at the first record that is damaged.
func unpackAll(data []byte) (records []packedRecord) {
	for u := (unpacker{Reader: pack.Reader{Rest: data}}); len(u.Rest) > 0; {
		routed, value := u.next()
		if u.Err != nil {
			break
		}
		records = append(records, packedRecord{u.meta, routed, value})
	}
	return records
}

var someExtras = []*Extra{
	nil, {}, {Key: []byte{}}, {Key: []byte("key"), Trace: []byte("trace")},
	{Headers: []connect.Header{{Key: "nil"}, {Key: "", Value: []byte{}}, {Key: "h", Value: []byte("v")}}},
}

func TestPackedRecordsComeBackAsTheyWere(t *testing.T) {
	// Few values make fields repeat, and the extremes make their differences overflow.
	number := rapid.OneOf(rapid.SampledFrom([]int64{0, instant.None, instant.End}), rapid.Int64())
	record := rapid.Custom(func(t *rapid.T) packedRecord {
		draw := func() int64 { return number.Draw(t, "field") }
		return packedRecord{
			Meta: Meta{
				Time: draw(), Mark: draw(), Source: uint32(draw()), Partition: uint32(draw()), Offset: draw(),
				Lineage: uint64(draw()), Order: uint64(draw()), Extra: rapid.SampledFrom(someExtras).Draw(t, "extra"),
			},
			Routed: rapid.SliceOfN(rapid.Byte(), keys.RouteBytes, 200).Draw(t, "routed"), Value: rapid.SliceOf(rapid.Byte()).Draw(t, "value"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(record, 1, 20).Draw(t, "records")
		if got := unpackAll(packAll(want)); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v", got)
		}
	})
}

func FuzzWhatUnpacksPacksAgainToTheSameRecords(f *testing.F) {
	var records []packedRecord
	for i, extra := range someExtras {
		n := int64(i)
		records = append(records, packedRecord{Meta{n << 40, -n, uint32(n), 1, n, uint64(n), uint64(n), extra}, []byte("route"), []byte("value")})
		whole := packAll(records)
		f.Add(whole)
		f.Add(whole[:len(whole)-7])
	}
	f.Add([]byte{newExtra, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Add([]byte{0, 0, 2, 'k', 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		first := unpackAll(data)
		if second := unpackAll(packAll(first)); !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v", first, second)
		}
		for _, r := range first {
			if len(r.Routed) < keys.RouteBytes {
				t.Fatalf("key %x has no route", r.Routed)
			}
		}
	})
}
