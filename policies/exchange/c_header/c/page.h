static const uint8_t $name[] CARTPOLE_FLASH = {
    $codes
};
