package mad

import (
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"unsafe"
)

// An attribute is a struct whose fields follow each other on the wire, most
// significant bit first. A field is as wide as its type, a bool one bit, unless
// a tag such as `bits:"4"` says otherwise; on an array that is for each element.
// Blank fields are reserved.

// Encode writes an attribute over the start of b.
func Encode[T any](b []byte, v *T) { layoutOf[T]().encode(b, unsafe.Pointer(v)) }

// Decode reads an attribute from the start of b.
func Decode[T any](b []byte) (v T) {
	layoutOf[T]().decode(b, unsafe.Pointer(&v))
	return v
}

// SizeOf returns the bytes of an attribute, in whole 32-bit words.
func SizeOf[T any]() int { return layoutOf[T]().size() }

// ComponentMask selects fields of a record, the first by its lowest bit (15.2.5.1).
// Reserved fields have a bit too, and so has each field of an embedded struct,
// and each element of an array with the tag `components:"each"`.
type ComponentMask uint64

// Match reports whether two encoded records agree in the selected fields.
func Match[T any](a, b []byte, mask ComponentMask) bool {
	for i, c := range layoutOf[T]().components {
		for bit := c.from; mask&(1<<i) != 0 && bit < c.to; bit = bit&^7 + 8 {
			within := byte(0xff) >> (bit % 8) &^ (0xff >> min(8, c.to-bit&^7))
			if (a[bit/8]^b[bit/8])&within != 0 {
				return false
			}
		}
	}
	return true
}

// layout is a struct's fields, worked out once: bringing up a large subnet takes a million attributes.
type layout struct {
	fields     []field
	components []span // but for reserved ones, which are empty
	bits       int
}

type span struct{ from, to int }

// field is a number within one 32-bit word, a number of 64 bits, or a run of bytes.
type field struct {
	offset uintptr // in the struct
	size   int     // there, in bytes
	at     int     // on the wire, in bytes
	shift  uint8
	mask   uint32
	raw    bool
}

var layouts sync.Map // by reflect.Type

func layoutOf[T any]() *layout {
	t := reflect.TypeFor[T]()
	if l, ok := layouts.Load(t); ok {
		return l.(*layout)
	}
	l := new(layout)
	l.add(t, 0, 0, true)
	layouts.Store(t, l)
	return l
}

// add lays out a value. If it is a struct and counts, its fields are components.
func (l *layout) add(t reflect.Type, offset uintptr, bits int, counts bool) {
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		for f := range t.Fields() {
			l.addField(f, offset, counts)
		}
	case kind == reflect.Array && t.Elem().Kind() == reflect.Uint8 && bits == 0:
		l.fields = append(l.fields, field{offset: offset, size: t.Len(), at: l.bits / 8, raw: true})
		l.bits += 8 * t.Len()
	case kind == reflect.Array:
		for i := range t.Len() {
			l.add(t.Elem(), offset+uintptr(i)*t.Elem().Size(), bits, false)
		}
	case kind == reflect.Bool:
		l.addNumber(t, offset, 1)
	case bits == 0:
		l.addNumber(t, offset, t.Bits())
	default:
		l.addNumber(t, offset, bits)
	}
}

func (l *layout) addField(f reflect.StructField, offset uintptr, counts bool) {
	bits, _ := strconv.Atoi(f.Tag.Get("bits"))
	from, fields, opens := l.bits, len(l.fields), f.Anonymous && f.Type.Kind() == reflect.Struct
	if l.add(f.Type, offset+f.Offset, bits, counts && opens); f.Name == "_" {
		l.fields, from = l.fields[:fields], l.bits
	}
	parts := 1
	if f.Tag.Get("components") == "each" {
		parts = f.Type.Len()
	}
	for i, each := 0, (l.bits-from)/parts; counts && !opens && i < parts; i++ {
		l.components = append(l.components, span{from + i*each, from + (i+1)*each})
	}
}

func (l *layout) addNumber(t reflect.Type, offset uintptr, bits int) {
	f := field{offset: offset, size: int(t.Size()), at: l.bits / 8}
	if bits < 64 {
		spare := 32 - l.bits%32 - bits
		if spare < 0 || f.size == 8 {
			panic(fmt.Sprintf("mad: %d bits of %v at bit %d are not within a word", bits, t, l.bits))
		}
		f.at, f.shift, f.mask = l.bits/32*4, uint8(spare), uint32(uint64(1)<<bits-1)
	}
	l.fields, l.bits = append(l.fields, f), l.bits+bits
}

func (l *layout) size() int { return (l.bits + 31) / 32 * 4 }

func (l *layout) encode(b []byte, v unsafe.Pointer) {
	clear(b[:l.size()])
	for i := range l.fields {
		f := &l.fields[i]
		var n uint32
		switch p := unsafe.Add(v, f.offset); {
		case f.raw:
			copy(b[f.at:], unsafe.Slice((*byte)(p), f.size))
			continue
		case f.size == 1:
			n = uint32(*(*uint8)(p))
		case f.size == 2:
			n = uint32(*(*uint16)(p))
		case f.size == 4:
			n = *(*uint32)(p)
		default:
			be.PutUint64(b[f.at:], *(*uint64)(p))
			continue
		}
		be.PutUint32(b[f.at:], be.Uint32(b[f.at:])|n&f.mask<<f.shift)
	}
}

func (l *layout) decode(b []byte, v unsafe.Pointer) {
	for i := range l.fields {
		f := &l.fields[i]
		switch p := unsafe.Add(v, f.offset); {
		case f.raw:
			copy(unsafe.Slice((*byte)(p), f.size), b[f.at:][:f.size])
		case f.size == 1:
			*(*uint8)(p) = uint8(be.Uint32(b[f.at:]) >> f.shift & f.mask)
		case f.size == 2:
			*(*uint16)(p) = uint16(be.Uint32(b[f.at:]) >> f.shift & f.mask)
		case f.size == 4:
			*(*uint32)(p) = be.Uint32(b[f.at:]) >> f.shift & f.mask
		default:
			*(*uint64)(p) = be.Uint64(b[f.at:])
		}
	}
}
