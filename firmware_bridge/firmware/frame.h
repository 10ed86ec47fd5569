/* Frames on the wire: 0, COBS(message, CRC-16), 0. See docs/reference/firmware.md. */
#ifndef FRAME_H
#define FRAME_H

#include <stdint.h>

#define MESSAGE_MAX 48                /* bytes */
#define STUFFED_MAX (MESSAGE_MAX + 3) /* with the CRC and COBS's first code */
#define FRAME_MAX (STUFFED_MAX + 2)   /* with both delimiters */

enum { FRAME_PENDING = 0, FRAME_BAD = -1 };

struct decoder {
    uint8_t bytes[STUFFED_MAX];
    uint8_t length; /* STUFFED_MAX + 1 once the frame is too long */
};

/* Write the frame of a message to `frame`, which holds FRAME_MAX bytes. Returns its length. */
uint8_t frame_encode(const uint8_t *message, uint8_t length, uint8_t *frame);

/* Take one byte. Returns FRAME_PENDING, FRAME_BAD, or the length of the message that now stands
 * in decoder->bytes, until the next call. */
int8_t frame_decode(struct decoder *decoder, uint8_t byte);

#endif
