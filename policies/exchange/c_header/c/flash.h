/* ---- Constants that stay in flash. Only an AVR has to be told. ---- */

#ifdef __AVR__
#include <avr/pgmspace.h>
#define CARTPOLE_FLASH PROGMEM
#define CARTPOLE_READ(type, place) pgm_read_##type(&(place))
#else
#define CARTPOLE_FLASH
#define CARTPOLE_READ(type, place) (place)
#endif

/* Its pointers reach 64 kB, of which the Arduino core needs a little. */
#if defined(__AVR__) && $data_bytes > $avr_data_bytes
#error "this policy's $data_bytes bytes are too many for an AVR; use a 32-bit board"
#endif
