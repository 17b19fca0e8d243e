#include "textflag.h"

// One step reads less than SLACK bytes from its position in src, and writes less than SLACK bytes from its position in dst.
// So it can move 16 or 32 bytes whatever an element's length, and needs no branch on that length.
#define SLACK 128

// The masks of the low 1 to 4 bytes of a word.
DATA lowBytes<>+0(SB)/4, $0xff
DATA lowBytes<>+4(SB)/4, $0xffff
DATA lowBytes<>+8(SB)/4, $0xffffff
DATA lowBytes<>+12(SB)/4, $0xffffffff
GLOBL lowBytes<>(SB), RODATA|NOPTR, $16

// func decodeCommonElements(dst, src []byte, d, s int) (dEnd, sEnd int)
//
//	SI, DI   the positions in src and dst
//	R8, R9   the last positions in src and dst at which a step may start
//	R10      the start of dst
//	R11, R12 copyTags and lowBytes
//	R13      zero
//	R14      the tag at SI
TEXT ·decodeCommonElements(SB), NOSPLIT, $0-80
	MOVQ dst_base+0(FP), R10
	MOVQ dst_len+8(FP), R9
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R8
	MOVQ d+48(FP), DI
	LEAQ -SLACK(SI)(R8*1), R8
	LEAQ -SLACK(R10)(R9*1), R9
	ADDQ s+56(FP), SI
	ADDQ R10, DI
	LEAQ ·copyTags(SB), R11
	LEAQ lowBytes<>(SB), R12
	XORL R13, R13

restart:
	MOVBLZX (SI), R14
	PCALIGN $32

	// A step is an optional literal and then a copy. Which elements come is too random for branches. The steps wait for each other
	// only to find the next tag, so both places where it may be are loaded along with the copy's tag.
step:
	CMPQ    SI, R8
	JGT     done
	CMPQ    DI, R9
	JGT     done
	MOVL    R14, BX
	SHRL    $2, BX
	LEAQ    2(SI), CX
	ADDQ    BX, CX
	INCL    BX
	TESTB   $3, R14
	CMOVQNE SI, CX          // the copy's tag
	CMOVLNE R13, BX         // the literal's length
	MOVOU   1(SI), X0
	MOVOU   17(SI), X1
	MOVOU   X0, (DI)
	MOVOU   X1, 16(DI)
	CMPL    BX, $32
	JHI     longLiteral
	ADDQ    BX, DI

	MOVBLZX (CX), AX
	MOVBLZX 2(CX), R14
	MOVBLZX 3(CX), DX
	TESTB   $1, AL
	CMOVLEQ DX, R14
	MOVWLZX 1(CX), DX
	MOVBLZX (R11)(AX*8), BX  // the copy's length
	ANDW    2(R11)(AX*8), DX
	ORL     4(R11)(AX*8), DX // its offset
	ANDL    $3, AX
	LEAQ    1(CX), SI
	ADDQ    AX, SI
	MOVQ    DI, AX
	SUBQ    DX, AX           // its source
	CMPQ    AX, R10
	JLT     stopAtCopy
	CMPL    DX, $64
	JCS     nearCopy
	MOVOU   (AX), X0
	MOVOU   16(AX), X1
	MOVOU   X0, (DI)
	MOVOU   X1, 16(DI)
	CMPL    BX, $32
	JHI     longCopy
	ADDQ    BX, DI
	JMP     step

longCopy:
	MOVOU 32(AX), X0
	MOVOU 48(AX), X1
	MOVOU X0, 32(DI)
	MOVOU X1, 48(DI)
	ADDQ  BX, DI
	JMP   step

longLiteral:
	CMPL  BX, $60
	JHI   done
	MOVOU 33(SI), X0
	MOVOU 49(SI), X1
	MOVOU X0, 32(DI)
	MOVOU X1, 48(DI)
	ADDQ  BX, DI
	MOVQ  CX, SI
	JMP   restart

	// A near copy may overlap its source. A pattern of under 8 bytes is doubled until words can be moved.
nearCopy:
	TESTL DX, DX
	JEQ   stopAtCopy
	ADDQ  DI, BX

widen:
	CMPL DX, $8
	JCC  moveWord
	MOVQ (AX), CX
	MOVQ CX, (DI)
	ADDQ DX, DI
	ADDL DX, DX
	JMP  widen

moveWord:
	MOVQ (AX), CX
	MOVQ CX, (DI)
	ADDQ $8, AX
	ADDQ $8, DI
	CMPQ DI, BX
	JLT  moveWord
	MOVQ BX, DI
	LEAQ 255(R10), AX // so that the offsets of the next loop need no check
	CMPQ DI, AX
	JLT  step
	PCALIGN $32

	// Ids and times differ from a recent value in a few low bytes. Each is then a literal and a near copy that make one word
	// together. That word is put together in a register, as a load stalls if it spans two recent stores.
word:
	CMPQ    SI, R8
	JGT     done
	CMPQ    DI, R9
	JGT     done
	MOVBLZX (SI), AX
	TESTB   $0xf3, AL            // a literal of 1 to 4 bytes
	JNE     sameWord
	MOVL    (R12)(AX*1), R15
	MOVL    AX, BX
	SHRL    $2, BX
	ADDB    2(SI)(BX*1), AL
	CMPB    AL, $13              // the sum of the tags, if a copy with an offset of one byte has the rest of the word
	JNE     restart
	MOVBLZX 3(SI)(BX*1), DX
	CMPL    DX, $8
	JCS     restart
	MOVL    1(SI), CX
	LEAQ    4(SI)(BX*1), SI
	NEGQ    DX
	ANDL    R15, CX
	NOTQ    R15
	ANDQ    (DI)(DX*1), R15
	ORQ     R15, CX
	MOVQ    CX, (DI)
	ADDQ    $8, DI
	JMP     word

sameWord:
	CMPB    AL, $17              // a copy of 8 bytes with an offset of one byte
	JNE     restart
	MOVBLZX 1(SI), DX
	CMPL    DX, $8
	JCS     restart
	NEGQ    DX
	MOVQ    (DI)(DX*1), CX
	MOVQ    CX, (DI)
	ADDQ    $2, SI
	ADDQ    $8, DI
	JMP     word

stopAtCopy:
	MOVQ CX, SI

done:
	SUBQ R10, DI
	SUBQ src_base+24(FP), SI
	MOVQ DI, dEnd+64(FP)
	MOVQ SI, sEnd+72(FP)
	RET
